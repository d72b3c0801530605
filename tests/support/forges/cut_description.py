"""Cut GitHub's OpenAPI description down to the calls that the stand-in answers: ``cut_description.py WHOLE CUT``.

The description is ``generated/api.github.com.json`` in npm's @octokit/openapi. ``tests/install-forges`` runs this.
"""

import json
import sys
from pathlib import Path

OPERATIONS = {
    "users/get-authenticated",
    *("repos/get", "repos/get-collaborator-permission-level", "repos/get-combined-status-for-ref"),
    *("issues/list-for-repo", "issues/get", "issues/update", "issues/list-events"),
    *("issues/list-comments", "issues/create-comment", "issues/update-comment", "issues/delete-comment"),
    *("pulls/list", "pulls/get", "pulls/create", "pulls/update", "pulls/merge"),
    *("pulls/list-reviews", "pulls/list-review-comments", "checks/list-for-ref"),
    *("actions/list-workflow-runs-for-repo", "actions/list-jobs-for-workflow-run"),
    "actions/download-job-logs-for-workflow-run",
}
NULLABLE = [("pull-request-review-comment", "line")]  # null on an outdated comment, whatever the description says
PROSE = ("description", "title", "example", "summary", "externalDocs", "x-github")


def cut(whole):
    """The operations and what they refer to, as plain JSON Schema without prose."""
    for schema, name in NULLABLE:
        whole["components"]["schemas"][schema]["properties"][name]["nullable"] = True
    parts = {}

    def copy(node, names=False):
        if isinstance(node, list):
            return [copy(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            if name not in parts.setdefault(kind, {}):
                parts[kind][name] = found = whole["components"][kind][name]
                parts[kind][name] = found if kind == "examples" else copy(found)
        kept = {k: copy(v, k == "properties" and not names) for k, v in node.items() if names or k not in PROSE}
        return {"anyOf": [{"type": "null"}, kept]} if not names and kept.pop("nullable", False) else kept

    paths = {
        path: chosen
        for path, methods in whole["paths"].items()
        if (chosen := {m: copy(op) for m, op in methods.items() if op["operationId"] in OPERATIONS})
    }
    return {"paths": paths, "components": parts}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.write_text(json.dumps(cut(json.loads(source.read_bytes()))))
