"""A job's sandbox folder, which the supervisor and `meerkat take` both use."""

import anyio
import pytest

from supervisor.sandbox import confining
from supervisor.sandbox.overlap import both
from supervisor.sandbox.place import Place
from supervisor.sandbox.request import Request

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("keeps_home", [True, False])
@pytest.mark.parametrize("is_tidied_first", [True, False])
async def test_a_run_that_begins_while_the_last_is_tidied_away_keeps_its_files(
    tmp_path, home, confined, keeps_home, is_tidied_first
):
    place = Place(tmp_path / "jobs/one")
    for number in range(500):
        (place.run / str(number)).mkdir(parents=True)
    (folder := tmp_path / "folder").mkdir()
    request = Request(place, tmp_path / "caches", folder, {"HOME": str(home), "PATH": "/usr/bin:/bin"}, script="true")
    steps = [confining.confine(request), confining.tidy(place, keeps_home=keeps_home)]

    outcomes = await both(*(reversed(steps) if is_tidied_first else steps))

    await anyio.run_process((run := outcomes[is_tidied_first]).argv, env=run.env)
    assert (await confining.after_run(place)).has_started
    await confining.tidy(place, keeps_home=False)
    assert not list(place.path.parent.iterdir())
