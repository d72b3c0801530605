"""Links between cards. The card in the path is the source."""

from dataclasses import replace

from supervisor.board.refusals import refusal
from supervisor.board.routes.call import Call
from supervisor.board.rules.relations import RELATION_TYPES, check_link, check_parenthood
from supervisor.foundation.vocabulary import Json


def add_relation(call: Call) -> Json:
    tasks, relations = call.store.tasks, call.store.relations
    source, kind = call.task(), call.body.choice("type", RELATION_TYPES)
    target = tasks.get(call.body.required("target"))
    existing, below = (
        [link for link in relations.touching(source) if link["type"] == kind],
        relations.below(target, kind),
    )
    check_link(kind, source, target, existing=existing, below=below)
    if kind == "parent":
        above = relations.above(source, kind)
        check_parenthood(source, target, siblings=len(tasks.children(source)), above=above, below=below)
        call.save(replace(target, parent_id=source.id))
    origin = call.body.text("origin")
    link = relations.add(
        {"type": kind, "source": source.id, "target": target.id, "origin": origin, "created_at": call.timestamp}
    )
    _record(call, "relation_added", link)
    return {"relation": link}


def remove_relation(call: Call) -> Json:
    task = call.task()
    link = next((link for link in call.store.relations.touching(task) if str(link["id"]) == call.path["id"]), None)
    if link is None:
        raise refusal("NOT_FOUND", f"{task.identifier} has no relation {call.path['id']}.", id=call.path["id"])
    call.store.relations.remove(link)
    if link["type"] == "parent":
        call.save(replace(call.store.tasks.get(link["target"]), parent_id=None))
    _record(call, "relation_removed", link)
    return {"removed": True, "relation": link}


def list_relations(call: Call) -> Json:
    task, relations = call.task(), call.store.relations
    links, ancestors = relations.touching(task), relations.above(task, "parent")

    def where_card_is(end: str, kind: str) -> list[Json]:
        return [link for link in links if link[end] == task.id and link["type"] == kind]

    return {
        "task_id": task.id,
        "relations": links,
        "children": where_card_is("source", "parent"),
        "ancestors": ancestors,
        "descendants": relations.below(task, "parent"),
        "parent_chain": [link["source"] for link in ancestors],
        "blocked_by": where_card_is("target", "blocks"),
        "blocks": where_card_is("source", "blocks"),
    }


def _record(call: Call, event: str, link: Json) -> None:
    changes = {"relationId": link["id"], "type": link["type"], "source": link["source"], "target": link["target"]}
    call.record(event, link["target"], changes)
