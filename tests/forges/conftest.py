import pytest

from tests.support.forges.gitea_hub import GiteaHub
from tests.support.forges.gitea_server import GiteaServer
from tests.support.forges.github_hub import GitHubHub
from tests.support.forges.hub import USERS
from tests.support.forges.team import Team

BOT_SCOPES = ["write:repository", "write:issue", "read:user"]  # no more than Meerkat needs


@pytest.fixture(scope="session")
def gitea_server():
    with GiteaServer() as server:
        for user in USERS:
            server.add_user(user, BOT_SCOPES if user == "bot" else ["all"])
        yield server


@pytest.fixture
def gitea_hub(gitea_server):
    hub = GiteaHub(gitea_server)
    yield hub
    hub.end()


@pytest.fixture
def github_hub(tmp_path_factory):
    """A request or a reply that GitHub's description does not allow fails the test."""
    hub = GitHubHub(tmp_path_factory.mktemp("github"))
    yield hub
    hub.end()


@pytest.fixture(params=["gitea", "github"])
def hub(request):
    return request.getfixturevalue(f"{request.param}_hub")


@pytest.fixture
def team(meerkat, hub, stub, tmp_path):
    return Team(meerkat, hub, tmp_path)


@pytest.fixture
def github_team(meerkat, github_hub, stub, tmp_path):
    """For what does not depend on the kind of forge."""
    return Team(meerkat, github_hub, tmp_path)
