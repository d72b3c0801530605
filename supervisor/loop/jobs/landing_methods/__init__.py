"""The ways in which a landing puts checked work where it belongs, one file for each."""

from supervisor.loop.jobs.landing_methods.gh_pull_request import PullRequest
from supervisor.loop.jobs.landing_methods.merge import Merge
from supervisor.loop.jobs.landing_methods.method import LandingMethod
from supervisor.loop.jobs.landing_methods.push import Push

METHODS: dict[str, LandingMethod] = {"merge": Merge(), "push": Push(), "pull-request": PullRequest()}
