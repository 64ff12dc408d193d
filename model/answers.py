"""What a store may answer, and whether what it did answer is among that.

An expected answer is a plain value, a `Refusal`, or an `Allowed` that stands for several.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from attrs import field, frozen


@frozen
class Refusal:
    """The store turns an operation down."""

    reason: str
    by_any_error: bool = False  # Also by an error that the adapter does not list in `refusals`.


GONE = Refusal("the chat is deleted")
BAD_INPUT = Refusal("bad input")
ODD_INPUT = Refusal("the input is odd", by_any_error=True)
ID_TAKEN = Refusal("a living chat has the id", by_any_error=True)


@frozen
class Error:
    """What the store gave in place of a result: an exception, its death, or a hang."""

    kind: str
    message: str
    is_refusal: bool = False  # The adapter lists it in `refusals`, or lists none.
    reason: str | None = None  # Which refusal it is, if the adapter says.
    is_fatal: bool = False  # The process has died, or had to be killed.
    stack: tuple[str, ...] = field(default=(), eq=False)

    def __str__(self) -> str:
        return self.message if self.is_fatal else f"{self.kind}: {self.message}"


class Allowed(ABC):
    """Several answers, each of them right."""

    @abstractmethod
    def allows(self, seen: object) -> bool: ...

    @abstractmethod
    def nearest(self, seen: object) -> object:
        """The right answer that is most like `seen`, to show beside it."""


class Anything(Allowed):
    """For a read of which nothing is claimed in this state."""

    def allows(self, seen: object) -> bool:
        return not (isinstance(seen, Error) and seen.is_fatal)

    def nearest(self, seen: object) -> object:
        return None


@frozen
class OneOf(Allowed):
    """Any one of these answers."""

    choices: Sequence[object]

    def allows(self, seen: object) -> bool:
        return any(allows(choice, seen) for choice in self.choices)

    def nearest(self, seen: object) -> object:
        return nearest(self.choices[0], seen)


@frozen
class AnyOrder(Allowed):
    """A list that has every item of `must`, and beyond those only items of `may`."""

    must: Sequence[object]
    may: Sequence[object] = ()

    def allows(self, seen: object) -> bool:
        if not isinstance(seen, list):
            return False
        return _counted(self.must) <= _counted(seen) <= _counted([*self.must, *self.may])

    def nearest(self, seen: object) -> object:
        items = seen if isinstance(seen, list) else []
        kept = _those_within(items, _counted([*self.must, *self.may]))
        return kept + _those_within(self.must, _counted(self.must) - _counted(kept))


def _counted(items: Sequence[object]) -> Counter[Hashable]:
    return Counter(map(_key, items))


def _those_within(items: Sequence[object], room: Counter[Hashable]) -> list[object]:
    kept = []
    for item in items:
        if room[key := _key(item)] > 0:
            room[key] -= 1
            kept.append(item)
    return kept


def _key(item: object) -> Hashable:
    """Equal for items that are the same, lists and dicts among them."""
    if isinstance(item, list | tuple):
        return list, *map(_key, item)
    if isinstance(item, dict):
        return dict, frozenset((key, _key(value)) for key, value in item.items())
    return type(item), item


@frozen
class SomeKeys(Allowed):
    """A dict that may leave out any of these keys."""

    whole: dict[str, Any]

    def allows(self, seen: object) -> bool:
        return same(self.nearest(seen), seen)

    def nearest(self, seen: object) -> object:
        if not isinstance(seen, dict):
            return self.whole
        return {key: value for key, value in self.whole.items() if key in seen}


def allows(expected: object, seen: object) -> bool:
    if isinstance(expected, Allowed):
        return expected.allows(seen)
    if isinstance(expected, Refusal):
        return isinstance(seen, Error) and _counts_as(expected, seen)
    return same(expected, seen)


def nearest(expected: object, seen: object) -> object:
    return expected.nearest(seen) if isinstance(expected, Allowed) else expected


def _counts_as(refusal: Refusal, error: Error) -> bool:
    if error.is_fatal:
        return False
    return refusal.by_any_error or (error.is_refusal and error.reason in (None, refusal.reason))


def same(left: object, right: object) -> bool:
    """Equal, and of equal types throughout: to Python, `False == 0` and `1 == 1.0`."""
    return left == right and _have_same_types(left, right)


def _have_same_types(left: Any, right: Any) -> bool:
    if isinstance(left, dict):
        return all(_have_same_types(value, right[key]) for key, value in left.items())
    if isinstance(left, list | tuple):
        return all(map(_have_same_types, left, right))
    return type(left) is type(right)
