from pathlib import Path

import pytest

from supervisor.evidence.outside import config
from supervisor.evidence.outside.finding import SavedFile


def warning(before, after):
    sides = ({"core.bare": ["false"], **side} for side in (before, after))
    return "".join(each.warning().text for each in config.changed("/config", SavedFile(""), *sides, Path("/copy")))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("core.hookspath", ".husky/_", "core.hookspath is now .husky/_"),
        ("remote.origin.url", "git@example.com:shop", "remote.origin.url is now git@example.com:shop"),
        ("commit.gpgsign", "false", "commit.gpgsign is now false"),
        ("alias.st", "status", "alias.st has a new value"),
    ],
)
def test_a_change_is_named(key, value, words):
    assert words in warning({}, {key: [value]})


@pytest.mark.parametrize("key", ["branch.main.remote", "lfs.repositoryformatversion", "remote.origin.gh-resolved"])
def test_everyday_settings_are_not(key):
    assert warning({}, {key: ["x"]}) == ""


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("remote.origin.url", "https://ann:SECRET@example.com/shop"),
        ("remote.origin.pushurl", "https://example.com/shop?token=SECRET"),
        ("http.extraheader", "Authorization: SECRET"),
        ("credential.helper", "!echo password=SECRET"),
        ("core.sshcommand", "sshpass -p SECRET ssh"),
        ("url.https://SECRET@example.com/.insteadof", "on"),
    ],
)
def test_what_may_be_a_credential_is_never_shown(key, value):
    for text in (warning({}, {key: [value]}), warning({key: [value]}, {}), warning({key: [value]}, {key: ["1"]})):
        assert "The way back" in text
        assert "SECRET" not in text


def test_only_a_new_remotes_own_keys_are_left_out():
    named = {"remote.origin.url": ["a", "b"], "remote.origin.pushurl": ["b"], "remote.pushdefault": ["my.fork"]}
    added = {"remote.my.fork.url": ["c"], "remote.my.fork.fetch": ["d"]}

    assert config.without_new_remotes(named | added, ["remote.origin.url"]) == named
