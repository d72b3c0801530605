"""Holds the GitHub stand-in, and so our client, to GitHub's own OpenAPI description."""

import json
import re
from functools import cache
from urllib.parse import parse_qsl, urlsplit

from jsonschema import Draft4Validator

from tests.support.real_agents import TOOLS
from tests.support.waiting import missing

DESCRIPTION = TOOLS / "github/description.json"
UNLISTED = {304, 401, 403, 404, 429, 500, 502, 503}  # any call can get these, though few list them
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}
ABSENT = object()


@cache
def github_contract():
    if not DESCRIPTION.exists():
        missing(f"{DESCRIPTION} is not there: run tests/install-forges")
    return Contract(json.loads(DESCRIPTION.read_text()))


class Contract:
    """``request`` and ``reply`` return what is wrong, so [] is good."""

    def __init__(self, description):
        self._components = description["components"]
        self._operations = [
            (method.upper(), re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path)), operation)
            for path in sorted(description["paths"], key=lambda each: each.count("{"))
            for method, operation in description["paths"][path].items()
        ]

    def find(self, method, url):
        """The operation and the values in its path, or ({}, {})."""
        for verb, pattern, operation in self._operations:
            if verb == method and (match := pattern.fullmatch(urlsplit(url).path)):
                return operation, match.groupdict()
        return {}, {}

    def request(self, method, url, body=None):
        if not (operation := self.find(method, url)[0]):
            return ["no such call"]
        problems = []
        known = {each["name"]: each["schema"] for each in map(self._follow, operation.get("parameters", []))}
        for name, text in parse_qsl(urlsplit(url).query):
            if name not in known:
                problems.append(f"unknown parameter {name}")
            else:
                is_number = known[name].get("type") == "integer" and text.isdecimal()
                problems += self._check(known[name], int(text) if is_number else text)
        if wanted := operation.get("requestBody"):
            schema = wanted["content"]["application/json"]["schema"]
            fields = schema.get("anyOf", [schema])[-1].get("properties", {})
            problems += [f"unknown field {name}" for name in body or {} if name not in fields]
            problems += self._check(schema, body or {})
        return problems

    def reply(self, method, url, status, body):
        if str(status) not in self.find(method, url)[0]["responses"]:
            return [] if status in UNLISTED else [f"never answers {status}"]
        return self._check(self._schema(method, url, status), body)

    def complete(self, method, url, status, body):
        """The reply, with blanks for the required fields that it lacks. An invented field is a fault."""
        return self._complete(self._schema(method, url, status), body)

    def _schema(self, method, url, status):
        listed = self._follow(self.find(method, url)[0]["responses"].get(str(status), {}))
        return listed.get("content", {}).get("application/json", {}).get("schema", {})

    def _complete(self, schema, value):
        schema = self._follow(schema)
        if parts := schema.get("allOf"):
            parts = [*map(self._follow, parts)]
            schema = {
                "type": "object",
                "properties": {name: each for part in parts for name, each in part.get("properties", {}).items()},
                "required": [name for part in parts for name in part.get("required", [])],
            }
        if options := schema.get("anyOf") or schema.get("oneOf"):
            if value is ABSENT:
                return self._complete(options[0], value)
            fitting = [each for each in options if self._follow(each).get("type") not in ("null", "string")]
            return self._complete(fitting[0], value) if isinstance(value, dict | list) else value
        if value is ABSENT:
            value = schema.get("enum", [BLANKS.get(schema.get("type"))])[0]
        if isinstance(value, list):
            return [self._complete(schema.get("items", {}), each) for each in value]
        if isinstance(value, dict) and (known := schema.get("properties")):
            assert value.keys() <= known.keys(), f"GitHub has no fields {value.keys() - known.keys()}"
            fields = dict.fromkeys(schema.get("required", []), ABSENT) | value
            return {name: self._complete(known.get(name, {}), each) for name, each in fields.items()}
        return value

    def _follow(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self._components[kind][name]

    def _check(self, schema, value):
        validator = Draft4Validator({"allOf": [schema], "components": self._components})
        return [f"{error.json_path}: {error.message[-120:]}" for error in validator.iter_errors(value)]
