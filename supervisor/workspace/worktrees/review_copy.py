"""A separate repository for a reviewer, so that no git command of the reviewer's can change the card's branch."""

import shutil

from supervisor.workspace.git import ask_git, git
from supervisor.workspace.repository import base_commit, common_dir
from supervisor.workspace.worktrees.worktree import Worktree, checking_out, delete_tree


async def create_copy(scratch: Worktree, commit: str) -> None:
    """Check out ``commit`` in a new repository that borrows the objects of the user's repository.

    A worktree would share the user's branches too, and a clone would have a remote to push to.
    """
    root = scratch.root
    commit = await base_commit(root, commit)
    common = await common_dir(root)
    object_format = await git(root, "rev-parse", "--show-object-format")
    if await ask_git(root, "config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
        # The copy cannot download what a partial clone lacks. Counting the lines makes git download it in one go.
        await git(root, "diff-tree", "--shortstat", await git(root, "hash-object", "-t", "tree", "--stdin"), commit)
    async with checking_out(scratch):
        await delete_tree(scratch)
        scratch.path.mkdir()
        await git(scratch.path, "init", "--quiet", "--template=", f"--object-format={object_format}")
        (scratch.path / ".git/objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
        (scratch.path / ".git/info").mkdir(exist_ok=True)
        for name in ("shallow", "info/exclude"):
            if (common / name).exists():
                shutil.copyfile(common / name, scratch.path / ".git" / name)
        # There is no remote to fetch large files from.
        await scratch.git("checkout", "--quiet", "--detach", commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})
