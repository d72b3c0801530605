"""Which forge a remote names, and where a token may go."""

import pytest

from supervisor.foundation.forge_address import ForgeAddress, Hosted, url_fault


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("git@github.com:acme/shop.git", "https://github.com"),
        ("git@github.com-work:acme/shop", "https://github.com"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "https://github.com"),
        ("https://me:secret@GitHub.com/acme/shop/", "https://github.com"),
        ("http://git.example.com:3000/gitea/acme/shop.git", "http://git.example.com:3000/gitea"),
        ("ssh://git@git.example.com:2222/acme/shop.git", "https://git.example.com"),
        ("git@github.com.example.com:acme/shop.git", "https://github.com.example.com"),
        ("/srv/acme/shop.git", None),
        ("file:///srv/acme/shop.git", None),
    ],
)
def test_a_remote_names_its_site_and_repository(url, site):
    assert Hosted.at(url) == Hosted(site, "acme/shop")


@pytest.mark.parametrize(
    ("kind", "site", "gh_host", "api", "gets_gh_token"),
    [
        ("github", "https://github.com", None, "https://api.github.com", True),
        ("github", "https://acme.ghe.com", None, "https://api.acme.ghe.com", True),
        ("github", "https://git.example.com", None, "https://git.example.com/api/v3", False),
        ("github", "https://git.example.com", "git.example.com", "https://git.example.com/api/v3", True),
        ("gitea", "https://git.example.com", "git.example.com", "https://git.example.com/api/v1", False),
    ],
)
def test_a_token_goes_to_its_own_host_alone(kind, site, gh_host, api, gets_gh_token):
    address = ForgeAddress(kind, site, "acme/shop", "acme/shop")

    assert (address.api, "GH_TOKEN" in address.token_variables(gh_host)) == (api, gets_gh_token)


@pytest.mark.parametrize("url", ["git.example.com", "https://secret@git.example.com", "ftp://x", "https://a b"])
def test_a_bad_address_is_refused_without_being_repeated(url):
    assert "secret" not in url_fault(url)
