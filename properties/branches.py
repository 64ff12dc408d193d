"""Branch coverage of the store under test."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import define, field

from .target import Target


@define
class Branches:
    """Per source file, its branches as pairs of line numbers: those taken, and all of them."""

    files: dict[str, tuple[set[tuple[int, int]], set[tuple[int, int]]]] = field(factory=dict)

    def add(self, other: "Branches") -> None:
        for name, (taken, possible) in other.files.items():
            self.files.setdefault(name, (set(), possible))[0].update(taken)

    def summary(self) -> dict[str, tuple[int, int]]:
        return {name: (len(taken), len(every)) for name, (taken, every) in self.files.items()}


@contextmanager
def measuring(target: Target, wanted: bool) -> Iterator[Branches]:
    yield Branches()
