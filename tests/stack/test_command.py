import json

SECTIONS = ["What was detected", "What mapped", "Detected, not in catalog", "Conflicts", "Warnings", "Assumptions"]


def test_it_prints_the_report_or_the_payload_and_writes_nothing(meerkat, catalog_file, folder, tmp_path):
    (folder / "package.json").write_text('{"dependencies": {"hono": "4", "\\u001b[31mred": "1"}}')
    before = sorted(tmp_path.rglob("*"))

    text = meerkat("stack", "--catalog", catalog_file, cwd=folder).stdout
    alone = meerkat("stack", folder, "--catalog", catalog_file, "--payload", "--seed-version", "6")
    both = meerkat.json("stack", folder, "--catalog", catalog_file)

    assert [line for line in text.splitlines() if line in (*SECTIONS, "Load states")] == [*SECTIONS, "Load states"]
    assert text.endswith("--payload | agents-inc share --stdin\n")
    assert "\x1b" not in text
    assert json.loads(alone.stdout) == {**both["payload"], "v": 6}
    assert "What mapped" in alone.stderr
    assert {"library": "hono", "outcome": "mapped", "skill": "api-api-hono"}.items() <= both["report"]["findings"][
        0
    ].items()
    assert sorted(tmp_path.rglob("*")) == before


def test_it_stops_without_a_catalog_and_has_no_payload_without_a_pick(meerkat, catalog_file):
    assert "--catalog" in meerkat("stack", expect=1).stderr
    intent = ("stack", "--catalog", catalog_file, "--intent", "a SaaS with billing")

    assert meerkat(*intent).stdout.endswith("--pick ID\n")
    assert meerkat(*intent, "--payload", expect=2).stdout == ""
    assert "Pick one of" in meerkat(*intent, "--pick", "none", expect=1).stderr
