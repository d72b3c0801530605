"""Which of a catalog's stacks answer what a user wants to build, and how far. The choice stays with the user."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from supervisor.foundation.errors import MeerkatError
from supervisor.stack.catalog.model import Catalog, Skill, Stack
from supervisor.stack.wishes import Topic, Wishes, read_wishes, vocabulary

FEWEST, MOST = 2, 4


@dataclass(frozen=True)
class Candidate:
    stack: Stack
    reason: str


@dataclass(frozen=True)
class Offer:
    candidates: list[Candidate]
    uncovered: list[str]


@dataclass(frozen=True)
class _Fit:
    stack: Stack
    met: list[Topic]
    unmet: list[Topic]
    unasked: list[Topic]
    refused: list[Topic]
    held: list[str]  # the names of the named skills that it has
    lacked: list[str]
    declared: int  # how many of the wishes it says that it is for

    @property
    def score(self) -> int:
        # The wrong kind of program is of no use, whatever features it has.
        return sum(5 if topic.is_surface else 2 for topic in self.met) + 3 * len(self.held)

    @property
    def rank(self) -> tuple[int, int, int]:
        return 2 * len(self.refused) - self.score, -self.declared, len(self.unasked)


def offer(catalog: Catalog, intent: str, named_skills: Collection[str] = ()) -> Offer:
    if not catalog.stacks:
        raise MeerkatError(
            "This catalog has no stacks to offer. Pass --catalog a catalog.json that has suggestedStacks, "
            "or name your libraries with --describe.",
            code="CATALOG_HAS_NO_STACKS",
        )
    named = _known(catalog, sorted(named_skills))
    wishes = read_wishes(intent, " ".join(f"{skill.name} {skill.slug}" for skill in named))
    fits = _shortlist(sorted((_fit(catalog, stack, wishes, named) for stack in catalog.stacks), key=lambda f: f.rank))
    unmet = [topic for topic in wishes.wanted if all(topic in fit.unmet for fit in fits)]
    uncovered = [f"No offered stack covers {topic.name}.{_remedy(catalog, topic)}" for topic in unmet]
    if not any(fit.score for fit in fits):
        uncovered.insert(0, "No stack fits this intent. Say more about what it is and does, or choose skills by hand.")
    if wishes.unplaced:
        uncovered.append(f"These words were not understood, and played no part: {', '.join(wishes.unplaced)}.")
    return Offer([Candidate(fit.stack, _reason(fit)) for fit in fits], uncovered)


def gaps(catalog: Catalog, intent: str, stack: Stack) -> list[str]:
    unmet = _fit(catalog, stack, read_wishes(intent)).unmet
    return [f"{stack.name} does not cover {topic.name}.{_remedy(catalog, topic)}" for topic in unmet]


def surplus(catalog: Catalog, intent: str, stack: Stack, named_skills: Collection[str] = ()) -> list[str]:
    named = _known(catalog, sorted(named_skills))
    unasked = _fit(catalog, stack, read_wishes(intent), named).unasked
    sentences, concerns = [], []
    for topic in unasked:
        skills = _listed(skill.name for skill in _carriers(catalog, stack, topic))
        agents = [a for a in stack.by_agent if a in catalog.agents and catalog.agents[a].domain == topic.domain]
        if topic.is_surface:
            staff = f", with {_listed(agents)}" if agents else ""
            sentences.append(f"It brings {topic.name} ({skills}){staff}, which you did not ask for.")
        else:
            concerns.append(f"{topic.name} ({skills})")
    return [*sentences, f"It covers more than you asked for: {_listed(concerns)}."] if concerns else sentences


def _fit(catalog: Catalog, stack: Stack, wishes: Wishes, named: Sequence[Skill] = ()) -> _Fit:
    label = read_wishes(f"{stack.name}. {stack.description}").wanted
    carried = {
        topic: skills
        for topic in vocabulary().topics
        if (skills := _carriers(catalog, stack, topic)) and not any(t.domain in topic.unless_named for t in label)
    }
    # A stack's own word counts only where the catalog has no skill to bear it out.
    met = [t for t in wishes.wanted if t in carried or (t in label and not _options(catalog, t))]
    asked = {*named, *(skill for topic in met if not topic.is_surface for skill in carried.get(topic, ()))}
    return _Fit(
        stack,
        met,
        unmet=[topic for topic in wishes.wanted if topic not in met],
        unasked=[topic for topic, skills in carried.items() if topic not in met and asked.isdisjoint(skills)],
        refused=[topic for topic in wishes.refused if topic in carried],
        held=[skill.name for skill in named if skill.id in stack.skills],
        lacked=[skill.name for skill in named if skill.id not in stack.skills],
        declared=sum(topic in label for topic in met),
    )


def _shortlist(ranked: list[_Fit]) -> list[_Fit]:
    """The best, then any that answers a wish still open, then those nearly as good as the best."""
    chosen = ranked[:1]
    for fit in ranked:
        if {*fit.met, *fit.held} - {wish for other in chosen for wish in (*other.met, *other.held)}:
            chosen.append(fit)
    chosen += [fit for fit in ranked if fit not in chosen and 3 * fit.score > 2 * ranked[0].score]
    chosen += [fit for fit in ranked if fit not in chosen][: max(0, FEWEST - len(chosen))]
    return sorted(chosen[:MOST], key=ranked.index)


def _reason(fit: _Fit) -> str:
    clauses = {
        "covers {}": [topic.name for topic in fit.met],
        "uses {}": fit.held,
        "does not cover {}": [topic.name for topic in fit.unmet],
        "does not use {}": fit.lacked,
        "adds {}": [topic.name for topic in fit.unasked if topic.is_surface and topic not in fit.refused and fit.score],
        "brings {}, which you ruled out": [topic.name for topic in fit.refused],
    }
    said = [form.format(_listed(names, "or" if "not" in form else "and")) for form, names in clauses.items() if names]
    return f"It {'; '.join(said if fit.score else ['answers no part of the intent', *said])}."


def _remedy(catalog: Catalog, topic: Topic) -> str:
    categories = sorted({skill.category for skill in _options(catalog, topic)})
    if not categories:
        return " This catalog has no skill for that."
    where = f"the domain {topic.domain}" if topic.domain else _listed(categories)
    return f" The catalog has skills to add by hand, in {where}."


def _options(catalog: Catalog, topic: Topic) -> list[Skill]:
    return [skill for skill in catalog.skills.values() if _serves(catalog, skill, topic)]


def _carriers(catalog: Catalog, stack: Stack, topic: Topic) -> list[Skill]:
    return [skill for skill in _known(catalog, stack.skills) if _serves(catalog, skill, topic)]


def _serves(catalog: Catalog, skill: Skill, topic: Topic) -> bool:
    if topic.categories or not topic.domain:
        return skill.category in topic.categories
    return catalog.category_of(skill.id).domain == topic.domain


def _known(catalog: Catalog, ids: Collection[str]) -> list[Skill]:
    return [catalog.skills[skill] for skill in dict.fromkeys(ids) if skill in catalog.skills]


def _listed(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last
