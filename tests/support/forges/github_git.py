"""The GitHub stand-in's bare repositories: their merges, and git's smart HTTP."""

import os
import shutil
import subprocess
import tempfile
from email.parser import BytesHeaderParser

from tests.support.forges.serving import Response

GIT = shutil.which("git")  # found before a test puts a wrapper in its place
REFUSE_PROTECTED = """\
#!/bin/sh
if git config --get-all stand-in.protected | grep -qxF "$1"; then
    echo "error: GH006: Protected branch update failed for $1." >&2
    exit 1
fi
"""


class Bare:
    def __init__(self, path, parent=None):
        """A fork of ``parent``, or else a repository with one commit on main."""
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main", "--template=")
        self.git("config", "receive.hideRefs", "refs/pull")
        (path / "hooks").mkdir()
        (path / "hooks/update").write_text(REFUSE_PROTECTED)
        (path / "hooks/update").chmod(0o755)
        if parent:
            self.fetch(parent.path, "refs/heads/*", "refs/heads/*")
        else:
            blob = self.git("hash-object", "-w", "--stdin", stdin="# shop\n")
            tree = self.git("mktree", stdin=f"100644 blob {blob}\tREADME.md\n")
            self.git("update-ref", "refs/heads/main", self.git("commit-tree", "-m", "Initial commit", tree))

    def git(self, *arguments, stdin="", cwd=None):
        done = self._run(arguments, stdin.encode(), cwd)
        assert done.returncode == 0, f"git {arguments}: {done.stderr.decode()}"
        return done.stdout.decode().strip()

    def succeeds(self, *arguments, cwd=None):
        return self._run(arguments, b"", cwd).returncode == 0

    def branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads").splitlines()
        return dict(line.split() for line in lines)

    def fetch(self, source, theirs, ours):
        self.git("fetch", "--no-auto-gc", source, f"+{theirs}:{ours}")

    def contains(self, commit, ancestor):
        return self.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def conflicts(self, base, head):
        return not self.succeeds("merge-tree", "--write-tree", base, head)

    def merge(self, base, head, method, message):
        """Move the branch ``base``, and return its new commit. None if the two conflict."""
        steps = {
            "merge": [("merge", "--no-ff", "-m", message, head)],
            "squash": [("merge", "--squash", head), ("commit", "--allow-empty", "-m", message)],
            "rebase": [("rebase", "--force-rebase", base, head)],
        }
        with tempfile.TemporaryDirectory(dir=self.path.parent) as work:
            self.git("clone", "--shared", "--branch", base, self.path, work)
            if not all(self.succeeds(*step, cwd=work) for step in steps[method]):
                return None
            self.fetch(work, "HEAD", f"refs/heads/{base}")
        return self.branches()[base]

    def serve(self, request, rest, user):
        """Answer a request of git's. ``rest`` is what follows the repository in its address."""
        path, _, query = rest.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REMOTE_USER": user or "",
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        head, _, body = self._run(["http-backend"], request.body, None, variables).stdout.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head))
        return Response(int(headers.pop("Status", "200")[:3]), headers, body)

    def _run(self, arguments, stdin, cwd, variables=()):
        path = f"{os.path.dirname(GIT)}:{os.defpath}"
        env = {"HOME": str(self.path), "PATH": path, "GIT_CONFIG_NOSYSTEM": "1", **dict(variables)}
        command = [GIT, "-c", "user.name=GitHub", "-c", "user.email=noreply@example.invalid", *arguments]
        return subprocess.run(command, cwd=cwd or self.path, env=env, input=stdin, capture_output=True, check=False)
