"""How much a search has done."""

from collections import Counter

import attrs
from attrs import define, field


@define
class Tally:
    examples: int = 0
    undecided: int = 0  # Histories that ended where nothing more could be said.
    kills: int = 0  # Real processes killed before their work was done.
    crowded: int = 0  # Chats made by many processes at once.
    operations: Counter[str] = field(factory=Counter)
    exercised: Counter[str] = field(factory=Counter)
    situations: Counter[str] = field(factory=Counter)
    sources: Counter[str] = field(factory=Counter)  # Examples, by the machine that made them.
    waived: Counter[tuple[str, str]] = field(factory=Counter)  # By invariant and policy.

    @property
    def steps(self) -> int:
        return self.operations.total()

    def add(self, other: "Tally") -> None:
        for each in attrs.fields(Tally):
            setattr(self, each.name, getattr(self, each.name) + getattr(other, each.name))
