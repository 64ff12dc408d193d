"""What an invariant is made of."""

import inspect
from collections.abc import Callable, Collection, Iterable

from attrs import frozen

from ..observe.step import Failure, Step

Check = Callable[[Step], Iterable[Failure]]


@frozen
class Invariant:
    check: Check
    needs: tuple[str, ...] = ()  # The capabilities without which it cannot apply to a target.
    # Whether a step really put the claim to the test. If none did, it is unexercised.
    is_tested_by: Callable[[Step], object] = lambda step: step.observation

    @property
    def name(self) -> str:
        return self.check.__name__.replace("_", "-")

    @property
    def doc(self) -> str:
        return inspect.cleandoc(self.check.__doc__ or self.name)

    @property
    def claim(self) -> str:
        return " ".join(self.doc.partition("\n\n")[0].split())

    def lacking(self, capabilities: Collection[str]) -> list[str]:
        return [need for need in self.needs if need not in capabilities]


INVARIANTS: dict[str, Invariant] = {}


def invariant(*needs: str, is_tested_by: Callable[[Step], object]) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        new = Invariant(check, needs, is_tested_by)
        INVARIANTS[new.name] = new
        return check

    return register
