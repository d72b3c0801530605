"""Submodules in a card's worktree.

``git submodule update --init`` would write to the configuration that the worktree shares with the user's checkout, and
would download commits that are already on the disk. So each submodule becomes a repository of its own instead.

A submodule's *pin* is the commit that the outer repository records for it.
"""

import shlex
from pathlib import Path

from supervisor.workspace.git import SUBMODULE_MODE, WorkspaceError, ask_git, git, records, try_git

SHARED_REFS = "refs/remotes/meerkat"  # refs under this prefix mark commits that another repository has too
LAST_PIN = "meerkat.pin"  # a key in a submodule's configuration: the last pin that was also checked out


_POPULATE = r"""set -e
root=$1 worktrees=$2 elsewhere=$3 last_pin=$4
export GIT_TERMINAL_PROMPT=0 GIT_PROTOCOL_FROM_USER=0
# A git that was killed is run again, since most failures below are read as "no".
git() {
  for _ in 1 2 3; do
    command git --literal-pathspecs -c core.hooksPath=/dev/null -c protocol.file.allow=always "$@" && return
    code=$?
    [ "$code" -gt 129 ] || break
  done
  return "$code"
}
declared() { git config --file .gitmodules --get "$section.$1"; }

real_url() {
  if [ -e "$users/.git" ] && git -C "$users" config --get "$section.url"; then return; fi
  url=$(declared url)
  case $url in ./* | ../*) ;; *) printf '%s\n' "$url"; return ;; esac
  base=$(git config --get remote.origin.url) || base=$users
  base=${base%/}/
  while :; do
    case $url in
      ./*) url=${url#./} ;;
      ../*)
        url=${url#../} base=${base%/}
        case $base in */*) base=${base%/*}/ ;; *) base=${base%:*}: ;; esac
        ;;
      *) break ;;
    esac
  done
  printf '%s\n' "$base$url"
}

make_repository() (
  url=$(real_url)
  name=$(git config user.name || :) email=$(git config user.email || :)
  cd "./$path"
  rm -f .git/*.lock
  git init --quiet --object-format="$(git rev-parse --show-object-format)"
  git config remote.origin.url "$url"
  git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
  # The user may have an identity for this project alone.
  [ -z "$name" ] || git config user.name "$name"
  [ -z "$email" ] || git config user.email "$email"
)

fetch() { git fetch --quiet --tags --update-shallow --no-recurse-submodules --no-auto-gc "$@"; }
fetch_pin() {
  # A commit that an earlier card made may be in that card's worktree alone.
  for copy in "$users/$path" "$worktrees"/*"${users#"$root"}/$path"; do
    [ ! "$copy" -ef . ] && [ -e "$copy/.git" ] && fetch "$copy" "$commit" 2>/dev/null && return
  done
  fetch origin && { git cat-file -e "$commit" 2>/dev/null || fetch origin "$commit"; } && return
  printf 'The commit %s of the submodule %s is neither in your checkout nor at its URL.\n' "$commit" "$path" >&2
  echo 'Fetch it into the submodule in your checkout, or push it from where it was made.' >&2
  return 1
}

check_out() (
  printf 'Checking out the submodule %s\n' "$path"
  cd "./$path"
  rm -f .git/index.lock .git/HEAD.lock
  if [ -z "$at" ] || ! git cat-file -e "$commit" 2>/dev/null; then
    fetch_pin
    git update-ref "$elsewhere/$commit" "$commit"
  fi
  git checkout --quiet "$@" --no-recurse-submodules --detach "$commit"
)

# $1 is the user's own copy of the repository that we are in.
populate() (
  users=$1
  [ -f .gitmodules ] || return 0
  git config --file .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | while IFS= read -r key; do
    section=${key%.path}
    path=$(declared path)
    path=${path%/}
    commit=$(git ls-files --stage -- "$path" | awk '$1 == 160000 && $3 == 0 { print $2 }')
    if [ -z "$commit" ] || [ "$(declared update)" = none ]; then continue; fi
    inner() { git --git-dir="./$path/.git" "$@"; }
    at=$(inner rev-parse --quiet --verify HEAD 2>/dev/null || :)
    if [ -z "$at" ]; then
      make_repository </dev/null
      check_out --force </dev/null
    elif [ "$at" != "$commit" ] && [ "$at" = "$(inner config --local "$last_pin")" ]; then
      check_out </dev/null
    fi
    [ "$(inner rev-parse HEAD)" != "$commit" ] || inner config "$last_pin" "$commit"
    (cd "./$path"; populate "$users/$path")
  done
)

populate "$root"
"""


def populating_script(users_checkout: Path, worktrees: Path) -> str:
    """Return a script that checks out the submodules, at any depth, of the worktree that it is run in."""
    # The script gets a shell of its own, because `set -e` does nothing in a command that comes before `&&`.
    return shlex.join(["sh", "-c", _POPULATE, "submodules", str(users_checkout), str(worktrees), SHARED_REFS, LAST_PIN])


async def declared(checkout: Path) -> set[str]:
    """The paths that ``.gitmodules`` lists."""
    found = await ask_git(checkout, "config", "--file=.gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$")
    return {record.partition("\n")[2].rstrip("/") for record in records(found or "")}


async def pinned(checkout: Path) -> dict[Path, str]:
    """Each submodule that is checked out, with the commit that the index records for it."""
    found: dict[Path, str] = {}
    for record in records(await git(checkout, "ls-files", "--stage", "-z")):
        if record.startswith(SUBMODULE_MODE) and ((inner := checkout / record.partition("\t")[2]) / ".git").exists():
            # A link in a submodule's place could lead to any repository.
            found |= (
                {inner: record.split()[1]}
                if inner.resolve() == checkout.resolve() / inner.relative_to(checkout)
                else {}
            )
    return found


async def populated(checkout: Path) -> list[Path]:
    """The submodules that are checked out, at any depth."""
    return [each for inner in await pinned(checkout) for each in (inner, *await populated(inner))]


async def moved(checkout: Path, before: str, after: str) -> dict[str, tuple[str | None, str]]:
    """The old and the new pin of each submodule that was moved or added. Empty if either commit is missing."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none", "--end-of-options")
    answer = await try_git(checkout, "diff-tree", *options, before, after, "--")
    if not answer.ok and "bad object" not in answer.complaint:
        raise WorkspaceError(f"Cannot compare {before} with {after} in {checkout}: {answer.complaint}")
    fields = records(answer.output)
    found = {}
    for change, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = change.removeprefix(":").split()
        if new_mode == SUBMODULE_MODE:
            found[path] = (old if old_mode == SUBMODULE_MODE else None, new)
    return found


async def has_own_commits(git_dir: Path) -> bool:
    """Whether a submodule's repository holds a commit or a stash that was neither fetched nor pushed."""
    # Naming a work tree overrides the configured one, which may be gone.
    there = (f"--git-dir={git_dir.name}", "--work-tree=.")
    unshared = ("--exclude=refs/tags/*", "--all", "--not", "--remotes")
    return bool(await git(git_dir.parent, *there, "rev-list", "-1", *unshared))
