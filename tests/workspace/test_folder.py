import os
import time

import pytest

from supervisor.workspace.folder import changed_since
from tests.support.repositories import write_files
from tests.support.waiting import eventually


@pytest.fixture
def folder(tmp_path):
    write_files(tmp_path, {"plain/sub/file": "", "plain/.meerkat/brief": "", "outside/file": "", "plain/future": ""})
    (tmp_path / "plain" / "link").symlink_to(tmp_path / "outside")
    os.utime(tmp_path / "plain" / "future", (time.time() + 9999,) * 2)
    return tmp_path / "plain"


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("echo more >> sub/file", True),
        ("rm sub/file", True),
        ("rm future", True),
        ("touch -t 200001010000 sub/file", True),
        ("cat sub/file", False),
        ("touch .meerkat/answer", False),
        ("touch link/file", False),
    ],
)
def test_only_work_in_the_folder_counts(folder, tmp_path, sh, script, changed):
    moment = time.time()
    clock = tmp_path / "clock"
    # File times come from a coarser clock than ours.
    eventually(lambda: clock.touch() or clock.stat().st_ctime > moment)
    sh(script, folder)
    assert changed_since(folder, moment) == changed
