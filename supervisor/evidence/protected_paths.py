"""Changes to files that the project protects."""

from collections.abc import Iterator

from loopstate.lifecycle.record import CardWarning
from supervisor.evidence.patterns import matcher
from supervisor.evidence.submission import Submission

CI_CONFIGURATION = (
    *("/.github/workflows/**", "/.github/actions/**", "/.gitea/workflows/**", "/.forgejo/workflows/**"),
    *(".gitlab-ci.yml", "/.gitlab/ci/**", "/.circleci/**", "/.buildkite/**", "/.woodpecker/**", "/.ci/**"),
    *("/.travis.yml", "/.drone.yml", "/.cirrus.yml", "/.woodpecker.y*ml", "/appveyor.yml", "/.appveyor.yml"),
    *("azure-pipelines.y*ml", "/bitbucket-pipelines.yml", "Jenkinsfile"),
)


def protected_paths(submission: Submission) -> Iterator[CardWarning]:
    if submission.rules.is_script:
        return
    is_protected = matcher((*CI_CONFIGURATION, *submission.rules.protect))
    for path, old, new in submission.changes:
        if is_protected(path):
            verb = "changes" if old and new else "removes" if old else "adds"
            yield CardWarning("protected_path", f"It {verb} {path}, which is protected.", holds=True, path=path)
