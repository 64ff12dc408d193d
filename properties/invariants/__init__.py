"""The invariants. Each is a function of one step, and its docstring is the spec.

A function records what it finds wrong on the step, and returns whether the step really put its
claim to the test. A claim that no step tested is reported as unexercised.
"""

from . import authority, content, identity, usage, world
from .base import Invariant

__all__ = ["INVARIANTS", "JUDGING_ORDER", "Invariant"]

INVARIANTS: dict[str, Invariant] = {
    invariant.name: invariant
    for invariant in (
        identity.no_inheritance,
        identity.monotone_ids,
        usage.usage_sums_agree,
        usage.usage_is_conserved,
        content.matches_model,
        identity.stale_handles_refused,
        identity.nothing_left_behind,
        authority.grants_stay_in_scope,
        authority.runs_never_adopted,
        content.rewrite_loses_nothing,
        content.refusals_change_nothing,
        world.reopen_changes_nothing,
        authority.audit_never_shields,
        world.upgrade_keeps_everything,
        content.text_is_erased,
        world.all_or_nothing,
        world.linearizable,
    )
}

# One wrong read can break several claims. It is reported under the first, the most particular.
JUDGING_ORDER = (
    "all-or-nothing",
    "linearizable",
    "upgrade-keeps-everything",
    "monotone-ids",
    "no-inheritance",
    "stale-handles-refused",
    "rewrite-loses-nothing",
    "refusals-change-nothing",
    "runs-never-adopted",
    "audit-never-shields",
    "reopen-changes-nothing",
    "usage-sums-agree",
    "usage-is-conserved",
    "grants-stay-in-scope",
    "matches-model",
    "nothing-left-behind",
    "text-is-erased",
)
