import os

import pytest

from loopstate.lifecycle.states import Delivery
from supervisor.foundation.loader import Flags, load_config
from supervisor.web.recent_diffs import KEPT, Commits, RecentDiffs
from tests.support.repositories import commit_files, git

TOKEN = "td_" + "ab" * 32


@pytest.mark.anyio
async def test_a_diff_is_kept_until_a_secret_is_new_or_others_crowd_it_out(repo):
    start = git(repo, "rev-parse", "HEAD")
    commits, *others = (
        Commits(Delivery(start, commit_files(repo, {str(each): TOKEN + "\n"}))) for each in range(KEPT + 1)
    )
    config, recent = load_config(Flags(), dict(os.environ)), RecentDiffs()

    first = await recent.of(config, repo, commits)
    assert await recent.of(config, repo, Commits.read(str(commits))) is first

    [file] = (await recent.of(load_config(Flags(), {**os.environ, "TASKD_TOKEN": TOKEN}), repo, commits)).files
    assert file.lines(0)[-1].text == "+<secret>"

    for other in others:
        await recent.of(config, repo, other)
    assert await recent.of(config, repo, commits) is not first
