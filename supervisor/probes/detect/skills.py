"""TaskPanel's skills in the agents' folders, and the project's issue-tracker document."""

import os
import re
from pathlib import Path

from supervisor.foundation.vocabulary import Json
from supervisor.probes.detect.places import Places
from supervisor.probes.reader import Reader

SKILLS = {"board": "meerkat", "chat": "meerkat-chat", "director": "meerkat-director", "setup": "setup-meerkat"}
TRACKERS = (
    "docs/agents/issue-tracker.md",
    "docs/agents/issue-tracer.md",
    "team/issue-tracer.md",
    "team/issue-tracker.md",
)


def skills_of(agent_dir: Path) -> Json:
    return {job: _skill(agent_dir, name) for job, name in SKILLS.items()}


def has_skills(agent_dir: Path) -> dict[str, bool]:
    return {job: skill["installed"] for job, skill in skills_of(agent_dir).items()}


def skill_names(agent_dir: Path, reader: Reader) -> list[str]:
    return [folder.name for folder in reader.children(agent_dir / "skills") if os.path.isfile(folder / "SKILL.md")]


def matt_pocock(places: Places, reader: Reader) -> Json:
    skill = _skill(places.agent_dir("claude"), "setup-matt-pocock-skills")
    return {"skill": skill, "tracker": _tracker(places.project, reader)}


def _skill(agent_dir: Path, name: str) -> Json:
    file = agent_dir / "skills" / name / "SKILL.md"
    return {"installed": True, "path": str(file)} if os.path.isfile(file) else {"installed": False, "path": None}


def _tracker(project: Path, reader: Reader) -> Json:
    for file in (project / name for name in TRACKERS):
        if os.path.exists(file) and (text := reader.text(file)) is not None:
            mentions = re.search("meerkat|taskctl|taskpanel", text, re.IGNORECASE) is not None
            return {"path": str(file), "exists": True, "mentionsTaskpanel": mentions, "unrelated": not mentions}
    return {"path": None, "exists": False, "mentionsTaskpanel": False, "unrelated": False}
