from supervisor.agents.role_discovery import discover
from tests.probes.detecting import detect, skill, write


def test_a_role_without_an_id_is_listed_under_its_folders_name_and_said_to_be_skipped(home):
    file = write(skill(home / ".claude", "ada") / "role.json", {"schema": "meerkat-role"})

    report = detect()

    assert [(role["id"], role["agent"]) for role in report["roles"]["list"]] == [("ada", "ada")]
    assert report["problems"] == [f'{file} has no "id", so the supervisor skips this role. Give it one.']
    assert discover(home, ["claude"]).all == ()
