import os

import pytest

from loopstate.store import open_store
from supervisor.foundation.loader import Flags, load_config
from supervisor.web.recent_diffs import KEPT, RecentDiffs
from tests.support.repositories import commit_files

TOKEN = "td_" + "ab" * 32


@pytest.mark.anyio
async def test_a_diff_is_kept_until_its_branch_moves_a_secret_is_new_or_others_crowd_it_out(meerkat, repo):
    commit = "git add -A; git commit -qm Token"  # Meerkat's own commit would leave it out
    card, *others = (
        meerkat.add(repo, "Write", "--run", f"echo {TOKEN} > {number}; {commit}") for number in range(KEPT + 1)
    )
    meerkat.run_until_idle()
    config, recent = load_config(Flags(), {**os.environ, **meerkat.env}), RecentDiffs()

    with open_store(meerkat.state) as store:
        first = await recent.of(config, store, card)
        assert await recent.of(config, store, card) is first

        reloaded = load_config(Flags(), {**os.environ, "TASKD_TOKEN": TOKEN})
        [file] = (await recent.of(reloaded, store, card)).files
        assert file.lines(0)[-1].text == "+<secret>"

        commit_files(meerkat.show(card)["worktree"], {"by hand": "new\n"})
        moved = await recent.of(config, store, card)
        assert [file.path for file in moved.files] == ["0", "by hand"]

        for other in others:
            await recent.of(config, store, other)
        assert await recent.of(config, store, card) is not moved
