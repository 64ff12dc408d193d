"""What an invariant is made of."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from attrs import frozen

from ..observe.step import Failure, Step

Check = Callable[[Step], Iterable[Failure]]


@frozen
class Control:
    """What a run must have seen, on this very store, before an invariant may be `held`."""

    is_seen: Callable[[Step], object]
    otherwise: str  # Why it could not be checked, and what would help.
    needs: tuple[str, ...] = ()  # Without these, the run cannot even try.
    kind: str = ""  # Of fault, if it is the control for one.
    # Capabilities of which any one makes it count. With none listed, it always does.
    matters_with: tuple[str, ...] = ()
    can_be_waived: bool = False  # A waiver of its invariant may leave it nothing to see.

    def matters(self, capabilities: Collection[str]) -> bool:
        return not self.matters_with or any(each in capabilities for each in self.matters_with)


def _nothing(step: Step) -> Iterable[str]:
    return ()


@frozen(slots=False)
class Invariant:
    check: Check
    needs: tuple[str, ...] = ()  # The capabilities without which it cannot apply to a target.
    # Whether a step really put the claim to the test. If none did, it is unexercised.
    is_tested_by: Callable[[Step], object] = lambda step: step.observation
    controls: tuple[Control, ...] = ()
    blind_spots: Callable[[Step], Iterable[str]] = _nothing  # What a step could not see, and why.
    waivers: Callable[[Step], Iterable[str]] = _nothing  # What a declaration excused in a step.
    is_catch_all: bool = False  # It is given only the failures that no other invariant claims.
    is_about_faults: bool = False  # What it finds in the step after a fault is put down to that.
    # So a read that breaks it is one failure, however many fields or other claims are wrong in it.
    spoils_every_field: bool = False

    @cached_property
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


def invariant(
    *needs: str,
    is_tested_by: Callable[[Step], object],
    controls: Iterable[Control] = (),
    blind_spots: Callable[[Step], Iterable[str]] = _nothing,
    waivers: Callable[[Step], Iterable[str]] = _nothing,
    **traits: bool,
) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        new = Invariant(check, needs, is_tested_by, tuple(controls), blind_spots, waivers, **traits)
        INVARIANTS[new.name] = new
        return check

    return register
