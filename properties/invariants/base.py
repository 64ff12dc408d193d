"""What an invariant is made of."""

import inspect
from collections.abc import Callable, Iterable

from attrs import frozen

from ..moment import Moment
from ..target import Target

# How a target comes by each capability that is not simply a method of that name.
UNLOCKED_BY = {
    "monotone": 'policy ids="monotone"',
    "database": "a `database` attribute",
    "connections": 'policy sharing="connections"',
    "message_data": 'policy message_data="kept"',
    "bad_input": 'policy bad_input="refused"',
    "threads": 'policy sharing="threads"',
    "world": "the built-in store",
    "faults": "the built-in store, on Linux with a shared SQLite library",
}


@frozen
class Invariant:
    check: Callable[[Moment], bool]
    needs: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def doc(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or "")

    @property
    def claim(self) -> str:
        return self.doc.partition("\n")[0]

    def applies(self, target: Target) -> bool:
        return target.capabilities.issuperset(self.needs)

    def unlocked_by(self, target: Target) -> str:
        return needs_in_words(need for need in self.needs if need not in target.capabilities)


def needs_in_words(needs: Iterable[str]) -> str:
    return " and ".join(UNLOCKED_BY.get(need, f"{need}()") for need in needs)


def invariant(*needs: str) -> Callable[[Callable[[Moment], bool]], Invariant]:
    return lambda check: Invariant(check, needs)
