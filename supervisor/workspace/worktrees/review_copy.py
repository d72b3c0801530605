"""A place for a reviewer, where whatever it does with git leaves the card's branch as it is."""

import shutil

from supervisor.workspace.git import git
from supervisor.workspace.repository import base_commit, common_dir
from supervisor.workspace.worktrees.worktree import Worktree, delete_tree, making


async def create_copy(scratch: Worktree, commit: str) -> None:
    """A repository that borrows the user's objects. A worktree would share the refs too, and a clone has a remote."""
    root = scratch.root
    commit = await base_commit(root, commit)
    common = await common_dir(root)
    object_format = await git(root, "rev-parse", "--show-object-format")
    async with making(scratch):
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
