"""What a run may say of each invariant. `held` is earned: its detector was seen to work."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from ..invariants.invariant import Control, Invariant
from ..run.tally import Tally
from ..targets.target import Target, in_words
from .findings import Counterexample

ON_DISK = ("crash", "power loss", "disk error")


@frozen
class Verdict:
    status: str  # broken, known, not-applicable, unchecked, unexercised, waived or held.
    unchecked: Sequence[str] = ()  # What could not be checked, why, and what would help.
    waivers: Sequence[str] = ()

    @property
    def coarse(self) -> str:
        """One of four words, of which `held` means that the check could have failed."""
        if self.status in ("known", "broken"):
            return "broken"
        if self.status == "unchecked" or (self.status == "waived" and self.unchecked):
            return "unexercised"
        return "held" if self.status == "waived" else self.status


def verdict_on(
    invariant: Invariant, target: Target, tally: Tally, found: Sequence[Counterexample]
) -> Verdict:
    name = invariant.name
    breaking = [each for each in found if each.violation.invariant == name]
    waivers = [*target.waivers.get(name, ())]
    waivers += [
        f"{why} ({n:,} times)" for (of, why), n in sorted(tally.waived.items()) if of == name
    ]
    if breaking:
        return Verdict("known" if all(each.known for each in breaking) else "broken", (), waivers)
    if invariant.lacking(target.capabilities):
        return Verdict("not-applicable")
    # Where nothing set out to test it, or other failures came first, its control is not at fault.
    if not tally.exercised[name] and (found or not tally.opening):
        return Verdict("unexercised")
    blind_spots = sorted(reason for of, reason in tally.blind_spots if of == name)
    failed_controls = list(_failed_controls(invariant, target, tally))
    is_waived_whole = waivers and all(control.can_be_waived for control in invariant.controls)
    if blind_spots or (failed_controls and not is_waived_whole):
        return Verdict("unchecked", blind_spots or failed_controls, waivers)
    if failed_controls or not tally.exercised[name]:
        return Verdict("waived" if waivers else "unexercised", waivers, waivers)
    return Verdict("waived" if waivers else "held", (), waivers)


def _failed_controls(invariant: Invariant, target: Target, tally: Tally) -> Iterator[str]:
    """Kinds of fault that share a reason share its sentence."""
    kinds: dict[str, list[str]] = {}
    for control in invariant.controls:
        if (
            control.matters(target.capabilities)
            and not tally.controls[invariant.name, control.kind]
        ):
            kinds.setdefault(_why_unseen(control, target), []).append(control.kind)
    for reason, named in kinds.items():
        yield f"under a {' or a '.join(named)}: {reason}" if any(named) else reason


def _why_unseen(control: Control, target: Target) -> str:
    if lacking := [need for need in control.needs if not target.can(need)]:
        return f"it needs {in_words(lacking[:1])}"
    return control.otherwise


def faults_by_kind(
    target: Target, tally: Tally, breaking: Sequence[Counterexample]
) -> dict[str, str]:
    """The status of `all-or-nothing` under each kind of fault that could befall the store."""
    invariant, statuses = target.invariants["all-or-nothing"], {}
    is_blind = any(of == invariant.name for of, _ in tally.blind_spots)
    for control in invariant.controls:
        found = [each for each in breaking if each.violation.signature.under == control.kind]
        is_seen = tally.controls[invariant.name, control.kind] > 0
        if found:
            statuses[control.kind] = "known" if all(each.known for each in found) else "broken"
        elif not control.matters(target.capabilities):
            statuses[control.kind] = "not-applicable"
        elif not is_seen or (is_blind and control.kind in ON_DISK):
            statuses[control.kind] = "unchecked"
        else:
            statuses[control.kind] = "waived" if invariant.name in target.waivers else "held"
    return statuses
