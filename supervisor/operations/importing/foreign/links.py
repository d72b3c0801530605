"""From the dependencies that a plan states to links between the items that become cards."""

from collections import defaultdict
from collections.abc import Sequence

from supervisor.operations.importing.foreign.items import EPIC, FINISHED, Item
from supervisor.operations.importing.rows import Problem, Reading, quoted


class Links:
    """An epic is no card. To wait for one is to wait for its children, and they wait for what it waits for."""

    def __init__(self, items: Sequence[Item], reading: Reading) -> None:
        self.items, self.reading = items, reading
        self.by_id = defaultdict[str, list[int]](list)
        for index, item in enumerate(items):
            if item.id:
                self.by_id[item.id.casefold()].append(index)
        self.members = defaultdict[int, list[int]](list)
        for index in range(len(items)):
            for holder in self._lineage(index):
                self.members[holder].append(index)

    def predecessors(self, index: int) -> list[int]:
        found, lineage = set[int](), self._lineage(index)
        for holder in lineage:
            for other in (other for name in self.items[holder].after for other in self._find(index, name)):
                # An epic often lists its own children as what it waits for.
                if other not in lineage and other not in self.members[holder]:
                    found.update(self.members[other])
        return sorted(other for other in found if not self.items[other].left_out)

    def _lineage(self, index: int) -> list[int]:
        """The item, then the epics above it."""
        lineage = [index]
        while parents := self.by_id.get(self.items[lineage[-1]].parent.casefold()):
            if parents[0] in lineage or self.items[parents[0]].left_out != EPIC:
                break
            lineage.append(parents[0])
        return lineage

    def _find(self, index: int, name: str) -> list[int]:
        item, found = self.items[index], self.by_id.get(name.casefold(), [])
        why = self.items[found[0]].left_out if found else "not in this plan"
        if why not in ("", FINISHED, EPIC):
            message = f"{item.id or quoted(item.title)} depends on {quoted(name)}, which is {why}. It will not wait."
            self.reading.notes.append(Problem(item.line, message))
        return found
