"""Submodules in a card's worktree.

``git submodule update --init`` would write to the configuration that the worktree shares with the user's checkout, and
would go to the network for what is on the disk already. So each submodule becomes a repository of its own instead.
"""

import shlex
from pathlib import Path

from supervisor.workspace.git import git, records, try_git

_GITLINK = "160000 "

_POPULATE = r"""set -e
export GIT_TERMINAL_PROMPT=0 GIT_PROTOCOL_FROM_USER=0
git() { command git --literal-pathspecs -c core.hooksPath=/dev/null -c protocol.file.allow=always "$@"; }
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

check_out() (
  url=$(real_url)
  cd "./$path"
  git init --quiet --object-format="$(git rev-parse --show-object-format)"
  rm -f .git/index.lock
  git config remote.origin.url "$url"
  git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
  fetch() { git fetch --quiet --tags --update-shallow --no-recurse-submodules --no-auto-gc "$@"; }
  if ! { [ -e "$users/$path/.git" ] && fetch "$users/$path" "$commit" 2>/dev/null; }; then
    fetch origin
    git cat-file -e "$commit" 2>/dev/null || fetch origin "$commit"
  fi
  # Marks what came from elsewhere, so that a commit made here can be told from it.
  git update-ref refs/remotes/meerkat/start "$commit"
  git checkout --quiet --force --no-recurse-submodules --detach "$commit"
)

# $1 is the user's own copy of the repository that we are in.
populate() (
  users=$1
  [ -f .gitmodules ] || return 0
  git config --file .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | while IFS= read -r key; do
    section=${key%.path}
    path=$(declared path)
    path=${path%/}
    commit=$(git ls-tree HEAD -- "$path" | awk '$2 == "commit" { print $3 }')
    if [ -z "$commit" ] || [ "$(declared update)" = none ]; then continue; fi
    if ! git --git-dir="./$path/.git" rev-parse --quiet --verify HEAD >/dev/null 2>&1; then
      printf 'Checking out the submodule %s\n' "$path"
      check_out </dev/null
    fi
    (cd "./$path"; populate "$users/$path")
  done
)

populate "$1"
"""


def populating_script(users_checkout: Path) -> str:
    # A shell of its own, because `set -e` does nothing in a command that a caller puts before `&&`.
    return shlex.join(["sh", "-c", _POPULATE, "submodules", str(users_checkout)])


async def declared(checkout: Path) -> set[str]:
    found = await try_git(checkout, "config", "--file=.gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$")
    return {record.partition("\n")[2].rstrip("/") for record in records(found.output)}


async def populated(checkout: Path) -> list[Path]:
    """The submodules that are checked out, at any depth."""
    found = []
    for record in records(await git(checkout, "ls-files", "--stage", "-z")):
        if record.startswith(_GITLINK) and ((inner := checkout / record.partition("\t")[2]) / ".git").exists():
            found += [inner, *await populated(inner)]
    return found


async def has_own_commits(git_dir: Path) -> bool:
    """Whether a submodule's repository holds a commit or a stash that was neither fetched nor pushed."""
    # Naming a work tree overrides the configured one, which may be gone.
    there = (f"--git-dir={git_dir.name}", "--work-tree=.")
    unshared = ("--exclude=refs/tags/*", "--all", "--not", "--remotes")
    return bool(await git(git_dir.parent, *there, "rev-list", "-1", *unshared))
