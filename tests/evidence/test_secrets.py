import pytest

from supervisor.evidence.base_tests.makefile import statements
from supervisor.evidence.inspection import inspect
from supervisor.evidence.reading import read_submission
from supervisor.evidence.secrets import is_placeholder
from supervisor.evidence.submission import Rules
from supervisor.foundation.secrecy import secrets_in
from tests.evidence.test_inspection import BIG, HEADER, MINE, PYTHON, SUB, warnings_of
from tests.evidence.work import commit_change
from tests.support.repositories import IDENTITY, commit_files, git, make_repository

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "text",
    [
        f"PORT=80808080\r\nexport API_KEY={MINE} # ours\r\nNOTIFY_EMAIL=me@example.com\r\n",
        f"API_TOKEN=`{MINE}`",
        f"API_TOKEN='{MINE}'\nDB_PASSWORD=short\nA_SECRET=${{API_TOKEN}}",
        f'{{"port":5432,"db_password":"{MINE}","credentials":{{"user":"somebody"}}}}',
        f"db:\n  password: >-\n    {MINE}\n  host: example.com\n",
        f"db: {{password: {MINE}, user: somebody}}",
        f'secret = """\n{MINE}\n"""',
        f"[db]\npassword = {MINE} ; in production",
        f'PRIVATE_KEY="{HEADER}\\n{MINE}\\n"',
        f"//registry/:_authToken={MINE}",
    ],
)
def test_a_secret_value_is_found_however_the_file_sets_it(text):
    assert list(secrets_in(text)) == [MINE]


async def test_the_users_own_address_in_a_commits_header_is_no_leak(tmp_path):
    assert await warnings_of(tmp_path / "shop", {}, {"a": "a"}, secrets={IDENTITY["email"]: "SMTP_KEY"}) == []


@pytest.mark.parametrize(("base", "body"), [("", "XXXX"), (f"{HEADER}\nabcd\n", "abcd")])
async def test_a_placeholder_for_a_key_is_no_key(tmp_path, base, body):
    assert await warnings_of(tmp_path / "shop", {"a.md": base}, {"a.md": f"More.\n{HEADER}\n{body}\n"}) == []


async def test_no_part_of_a_secret_is_quoted_with_a_skip(tmp_path):
    skip = f"@pytest.mark.skip(reason='{'.' * 45}{MINE}')\n"
    change = {name: text.replace(SUB, skip + SUB) for name, text in PYTHON.items()}

    found = await warnings_of(tmp_path / "shop", PYTHON, change)

    assert [(each.code, MINE[:6] in each.text) for each in found] == [("own_secret", False), ("added_skip", False)]


async def test_a_secret_in_a_submodules_commit_is_found(repo):
    inner = make_repository(repo / "lib")
    commit_change(repo, {})
    commit_files(inner, {"config": MINE})
    commit_change(repo, {})

    (warning,) = inspect(await read_submission(repo, "HEAD~", "HEAD", Rules(secrets={MINE: "DB"})))

    assert warning.text.startswith("lib/config:1 holds a secret of yours")


async def test_a_large_file_that_is_moved_and_edited_is_not_new(repo):
    commit_change(repo, BIG("data"))
    commit_change(repo, "mv data moved; echo more >> moved")

    assert inspect(await read_submission(repo, git(repo, "rev-parse", "HEAD~"), "HEAD", Rules())) == []


async def test_windows_line_endings_make_no_search_endless(tmp_path):
    assert len(statements("test:\r\n\ttrue\r\n" + "# comment\r\n" * 200)) == 201
    assert await warnings_of(tmp_path / "shop", {}, {"a.yml": f"header: {HEADER}\r\n" + "key: value\r\n" * 200}) == []


@pytest.mark.parametrize("value", ["your-token-here", "YOUR_API_KEY", "changeme", "<api token>", "sk-xxxxxxxx"])
async def test_a_placeholder_in_a_settings_file_is_no_secret(tmp_path, value):
    assert await warnings_of(tmp_path / "shop", {}, {".env.development": f"API_TOKEN={value}\n"}) == []


@pytest.mark.parametrize("value", ["correct-horse-battery", "example-9f8e7d6c5b4a", "somewhere", "<9f8e7d6c5b4a>"])
def test_a_value_that_may_be_real_is_no_placeholder(value):
    assert not is_placeholder(value)
