import json
from dataclasses import replace

import pytest

from supervisor.stack.catalog.acquiring import acquire
from supervisor.stack.payload import Verdict, build_payload, faults_of, judge

REACT, VUE = "web-framework-react", "web-framework-vue-composition-api"


@pytest.fixture
def catalog(catalog_file):
    return replace(acquire(catalog_file, None, None, {}), preload={REACT: ["developer"]})


@pytest.fixture
def payload(catalog):
    return build_payload(catalog, {REACT: ["web-developer"]})


@pytest.mark.parametrize("version", [5, 6])
def test_a_payload_holds_the_schema_and_nothing_else(catalog, version):
    payload = build_payload(
        catalog,
        {REACT: ["web-developer", "api-developer"]},
        agents=["web-developer", "cli-tester"],
        stack_id="next-shop",
        version=version,
    )
    assignments = {"web-developer": "preloaded", "api-developer": "lazy"}
    assert payload == {
        "v": version,
        "matrixVersion": "1.0.0",
        "stackId": "next-shop",
        "skills": {REACT: {"install": "plugin", "scope": "global", "assignments": assignments}},
        "agents": {"cli-tester": {"on": True}},
    }
    assert faults_of(payload, catalog, version) == []


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"v": 6}, "v"),
        ({"v": "5"}, "v"),
        ({"description": None}, "description"),
        ({"agents": {"reviewer": {"on": 1}}}, "agents.reviewer.on"),
        ({"agents": {"reviewer": {"scope": None}}}, "agents.reviewer.scope"),
        ({"skills": []}, "skills"),
    ],
)
def test_a_wrong_shape_is_named_by_its_path(catalog, payload, change, path):
    assert [fault.partition(":")[0] for fault in faults_of(payload | change, catalog, 5)] == [path]


@pytest.mark.parametrize(
    ("agent", "is_accepted"), [({}, False), ({"on": True}, False), ({"on": False}, True), ({"scope": "project"}, True)]
)
def test_a_project_skill_needs_a_project_agent(payload, agent, is_accepted):
    payload["skills"][REACT]["scope"] = "project"
    problems = judge(payload | {"agents": {"web-developer": agent}}, 5).problems
    assert list(problems) == ([] if is_accepted else [f"skills.{REACT}.assignments.web-developer"])


def test_a_codex_model_travels_only_in_version_6(catalog, payload):
    payload["agents"] = {"reviewer": {"codexModel": "any"}}
    assert faults_of(payload, catalog, 5) == ["The payload has keys that version 5 would drop."]
    assert judge(payload | {"v": 6}, 6) == Verdict({})


@pytest.mark.parametrize(("files", "faults"), [({"SKILL.md": "x"}, 0), ({}, 1), ({"SKILL.md": "é" * 131_073}, 1)])
def test_an_external_skill_needs_no_catalog_but_a_small_folder(catalog, files, faults):
    entry = dict.fromkeys(("displayName", "description", "categoryId", "repo", "path"), "x") | {"files": files}
    payload = build_payload(catalog, {"mine": ["reviewer"]}) | {"external": {"mine": entry}}
    assert len(faults_of(payload, catalog, 5)) == faults


def test_what_the_gate_lets_through_is_caught_here(catalog):
    assignments = {REACT: ["web-developer"], VUE: ["nobody"], "invented": ["reviewer"]}
    payload = build_payload(catalog, assignments, agents=["idle"], stack_id="gone")
    assert judge(payload, 5) == Verdict({})
    assert faults_of(payload, catalog, 5) == [
        "The catalog has no skill invented.",
        "The roster has no agent idle.",
        "The roster has no agent nobody.",
        "The catalog has no stack gone.",
        f"The category web-framework is exclusive, but holds {REACT} and {VUE}.",
    ]


@pytest.mark.parametrize("version", [5, 6])
def test_the_real_verdicts_are_ours(real, version):
    cases = json.loads((real / "payload-verdicts.json").read_text())
    assert len(cases) == 27
    for case in cases:
        verdict = judge(case["payload"], version)
        detail = {"paths": list(verdict.problems)} if verdict.problems else {"keysDropped": verdict.keys_dropped}
        assert {"accepted": not verdict.problems, **detail} == case[f"schemaV{version}"], case["name"]
