"""Which cards may be linked. The source of a link is the blocker, or the parent."""

from supervisor.board.model import Task
from supervisor.board.refusals import refusal
from supervisor.foundation.vocabulary import Json

RELATION_TYPES = ("blocks", "parent", "related")
MAX_CHILDREN = 8
MAX_CHAIN = 8


def check_link(kind: str, source: Task, target: Task, *, existing: list[Json], below: list[Json]) -> None:
    """``existing`` holds the source's links of this kind, and ``below`` all that lead on from the target."""
    pair = f"{source.identifier} and {target.identifier}"
    if source.id == target.id:
        raise refusal("SELF_REFERENCE", f"{source.identifier} cannot be linked to itself.")
    if source.project_id != target.project_id:
        raise refusal("CROSS_PROJECT_RELATION", f"{pair} are in different projects.")
    for link in existing:
        if link["target"] == target.id or (kind == "related" and link["source"] == target.id):
            raise refusal("RELATION_DUPLICATE", f"{pair} already have this link.", relationId=link["id"])
    if kind != "related" and any(link["target"] == source.id for link in below):
        raise refusal("RELATION_CYCLE", f"This link between {pair} would close a cycle.")


def check_parenthood(parent: Task, child: Task, *, siblings: int, above: list[Json], below: list[Json]) -> None:
    """``above`` holds the links to the parent's ancestors, and ``below`` those to the child's descendants."""
    if not parent.is_epic or child.is_review:
        raise refusal("RELATION_DIRECTION_INVALID", "Only an epic can be a parent, and a review cannot be a child.")
    if child.parent_id:
        raise refusal("SINGLE_PARENT_VIOLATION", f"{child.identifier} has a parent. Remove that link first.")
    if siblings >= MAX_CHILDREN:
        raise refusal("FANIN_TOO_HIGH", f"{parent.identifier} already has {MAX_CHILDREN} children.")
    cards_in_chain, generation = len(above) + 2, {child.id}
    while generation := {link["target"] for link in below if link["source"] in generation}:
        cards_in_chain += 1
    if cards_in_chain > MAX_CHAIN:
        raise refusal("CHAIN_TOO_LONG", f"A chain of parents holds at most {MAX_CHAIN} cards.")
