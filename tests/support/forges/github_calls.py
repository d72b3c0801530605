"""The GitHub stand-in's answer to each API call. A method is named for its operation in GitHub's description.

An answer has the fields that mean something here, and the contract fills in the rest.
"""

import time
import zlib

from tests.support.forges.github_state import Pull, Refused
from tests.support.forges.hub import USERS

RUN_OFFSET = 500_000  # so that a run's id is no job's


class Calls:
    def __init__(self, state, url, user, repository, values, body):
        """``values`` are those of the path and the query."""
        self.state, self.url, self.user, self.repository = state, url, user, repository
        self.values, self.body = values, body

    def users_get_authenticated(self):
        return _user(self.user)

    def repos_get(self):
        repository, methods = self.repository, self.state.methods
        can_push = self.user in repository.writers
        rights = {"admin": repository.name.startswith(f"{self.user}/"), "push": can_push, "pull": True}
        allowed = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
        settings = {name: method in methods for method, name in allowed.items() if can_push}
        return {**self._repository(repository), "has_issues": True, "permissions": rights, **settings}

    def repos_get_collaborator_permission_level(self):
        self.state.require_writer(self.user)
        if (login := self.values["username"].lower()) not in USERS:
            raise Refused(404, f"{login} is not a user")
        return {"permission": "admin" if login == "owner" else "write" if login in self.repository.writers else "read"}

    def issues_list_for_repo(self):
        wanted = set(filter(None, self.values.get("labels", "").lower().split(",")))
        listed = self._in_state(self.state.issues.values())
        return [self._issue(each) for each in listed if wanted <= set(map(str.lower, each.labels))]

    def issues_get(self):
        return self._issue(self._the_issue())

    def issues_update(self):
        return self._issue(self._update(self._the_issue()))

    def issues_list_events(self):
        return [
            {"id": id, "event": event, "actor": _user(user), "label": {"name": label}}
            for id, event, user, label in self._the_issue().events
        ]

    def issues_list_comments(self):
        number = self._the_issue().number
        return [_comment(each) for each in self.state.comments.values() if each.number == number]

    def issues_create_comment(self):
        return _comment(self.state.comment(self.user, self._the_issue().number, self._text()))

    def issues_update_comment(self):
        comment = self._the_comment()
        comment.body = self._text()
        return _comment(comment)

    def issues_delete_comment(self):
        del self.state.comments[self._the_comment().id]

    def pulls_list(self):
        head, base = self.values.get("head", ""), self.values.get("base")
        listed = [self._pull(each) for each in self._in_state(self.state.pulls) if base in (None, each.base)]
        return [each for each in listed if ":" not in head or each["head"]["label"] == head]

    def pulls_get(self):
        return self._whole_pull(self._the_pull())

    def pulls_create(self):
        head, base, title = self.body["head"], self.body["base"], self.body["title"]
        return self._whole_pull(self.state.open_pull(self.user, head, base, title, self._text()))

    def pulls_update(self):
        pull = self._update(self._the_pull())
        if "base" in self.body:
            self.state.retarget(pull, self.body["base"])
        return self._whole_pull(pull)

    def pulls_merge(self):
        pull = self._the_pull()
        self.state.merge(self.user, pull, self.body.get("merge_method", "merge"), self.body.get("sha"))
        return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}

    def pulls_list_reviews(self):
        return [
            {
                **_comment(each),
                "state": each.state,
                **({"submitted_at": _time(each.submitted)} if each.submitted else {}),
            }
            for each in self._reviews()
        ]

    def pulls_list_review_comments(self):
        head = self._the_pull().head
        return [
            {"id": id, "pull_request_review_id": review.id, "user": _user(review.user), "body": text, "path": path}
            | {"diff_hunk": hunk, "original_line": line, "line": line if commit == head else None, "commit_id": head}
            for review in self._reviews()
            for id, path, line, text, hunk, commit in review.comments
        ]

    def repos_get_combined_status_for_ref(self):
        statuses = self.state.statuses.get(self.values["ref"], {})
        listed = [{"context": name, "state": state, "description": text} for name, (state, text) in statuses.items()]
        states = {each["state"] for each in listed}
        state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
        return {"state": state, "total_count": len(listed), "statuses": listed}

    def checks_list_for_ref(self):
        return _wrapped("check_runs", [_job(each) for each in self.state.jobs if each.sha == self.values["ref"]])

    def actions_list_workflow_runs_for_repo(self):
        jobs = [each for each in self.state.jobs if self.values.get("head_sha") in (None, each.sha)]
        return _wrapped("workflow_runs", [{**_job(each), "id": each.id + RUN_OFFSET, "name": "CI"} for each in jobs])

    def actions_list_jobs_for_workflow_run(self):
        wanted = int(self.values["run_id"]) - RUN_OFFSET
        return _wrapped("jobs", [_job(each) for each in self.state.jobs if each.id == wanted])

    def actions_download_job_logs_for_workflow_run(self):
        if not any(each.id == int(self.values["job_id"]) and each.log is not None for each in self.state.jobs):
            raise Refused(404, "Not Found")

    def _text(self):
        if len(text := self.body.get("body") or "") > 65536:
            raise Refused(422, "Validation Failed", {"code": "custom", "message": "Body is too long"})
        return text

    def _in_state(self, issues):
        wanted = self.values.get("state", "open")
        return [each for each in reversed(list(issues)) if wanted in ("all", _state(each))]

    def _the_issue(self):
        number = int(self.values.get("issue_number") or self.values["pull_number"])
        if number in self.state.gone and "issue_number" in self.values:
            raise Refused(410, "This issue was deleted")
        if number not in self.state.issues:
            raise Refused(404, "Not Found")
        return self.state.issues[number]

    def _the_pull(self):
        if not isinstance(pull := self._the_issue(), Pull):
            raise Refused(404, "Not Found")
        return pull

    def _the_comment(self):
        if not (comment := self.state.comments.get(int(self.values["comment_id"]))):
            raise Refused(404, "Not Found")
        self.state.require_writer(self.user, comment.user)
        return comment

    def _reviews(self):
        return [each for each in self._the_pull().reviews if each.submitted or each.user == self.user]

    def _update(self, issue):
        self.state.require_writer(self.user, issue.user)
        issue.body = self._text() if "body" in self.body else issue.body
        issue.title = self.body.get("title", issue.title)
        issue.is_open = self.body.get("state", _state(issue)) == "open"
        return issue

    def _repository(self, repository):
        name = repository.name
        return {
            "id": repository.id,
            "full_name": name,
            "owner": _user(_owner(repository)),
            "html_url": f"{self.url}/{name}",
        }

    def _basics(self, issue):
        kind = "pull" if isinstance(issue, Pull) else "issues"
        return {
            "number": issue.number,
            "html_url": f"{self.url}/{self.repository.name}/{kind}/{issue.number}",
            "title": issue.title,
            "body": issue.body or None,
            "user": _user(issue.user),
            "state": _state(issue),
            "labels": [{"name": name} for name in issue.labels],
        }

    def _issue(self, issue):
        return self._basics(issue) | ({"pull_request": {}} if isinstance(issue, Pull) else {})

    def _pull(self, pull):
        def end(repository, branch):
            return {"ref": branch, "label": f"{_owner(repository)}:{branch}", "repo": self._repository(repository)}

        return self._basics(pull) | {
            "head": {**end(pull.source, pull.branch), "sha": pull.head},
            "base": end(self.repository, pull.base),
            "merged_at": _time(0) if pull.merge_commit else None,
            "merge_commit_sha": pull.merge_commit or "f" * 40,  # until then, a trial merge
        }

    def _whole_pull(self, pull):
        standing = "behind" if self.state.is_behind(pull) else "unknown"
        return self._pull(pull) | {"merged": bool(pull.merge_commit), "mergeable": None, "mergeable_state": standing}


def _user(login):
    return login and {"login": login, "id": zlib.crc32(login.encode())}


def _owner(repository):
    return repository.name.partition("/")[0]


def _state(issue):
    return "open" if issue.is_open else "closed"


def _time(tick):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_800_000_000 + tick))


def _comment(comment):
    return {"id": comment.id, "user": _user(comment.user), "body": comment.body}


def _job(job):
    status = "completed" if job.conclusion else "queued"
    return {"id": job.id, "name": job.name, "head_sha": job.sha, "status": status, "conclusion": job.conclusion}


def _wrapped(name, items):
    return {"total_count": len(items), name: items}
