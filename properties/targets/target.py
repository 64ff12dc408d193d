"""A store under test: how to open it, what it can do, and what it promises."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from attrs import evolve, field, frozen

from sessionspec.model.features.aliasing import VALUES
from sessionspec.model.features.fields import SCOPES
from sessionspec.model.features.other_configs import OTHER_CONFIGS
from sessionspec.model.features.search import SEARCHED
from sessionspec.model.features.usage import USAGE_ON_REWIND
from sessionspec.model.lifecycle import Reopen
from sessionspec.model.operations import Op, parts
from sessionspec.model.policy import ROLES, Policy, PolicyKey
from sessionspec.model.races import Race
from sessionspec.model.state import METHODS, State
from sessionspec.model.transcript import LISTS_REFUSALS

from ..features import return_types
from ..features.feature import Feature, Operation, Reading, Situation
from ..host.server import SHIPPED, Source
from ..invariants import INVARIANTS, Invariant
from ..invariants.invariant import Check

CALL_TIMEOUT = 20.0
SLOW_TO_OPEN = 0.25  # Seconds.

# What no adapter can declare. General code asks for these, and never which store it has.
TRAITS = (
    "any-purpose",  # It can be given a request of any purpose, to refuse.
    "any-year",  # Its clock can be set outside the calendar.
    "fixed-policy",  # Its policy is not the user's to change, so a finding names no other.
    "held-locks",  # It can be given a lock that another program holds throughout.
    "owned-lookups",  # `lookup` finds an owner's chat too.
    "steering",  # Its statements can take turns in a race.
    "undone-syncs",  # A commit whose sync failed never comes back, even after a crash.
    "waits-for-locks",  # It must wait for a brief lock, once it is told to `be_patient`.
)

# How a target comes by each capability that is not simply a method of that name.
UNLOCKED_BY = {
    "monotone": 'policy ids="monotone"',
    "caller": 'policy ids="caller"',
    "database": "a `database` attribute",
    "storage": "files in its folder, or dump_storage()",
    "connections": 'policy sharing="connections"',
    "races": 'policy sharing="tasks", "threads" or "processes"',
    **{way: f'policy sharing="{way}"' for way in ("tasks", "threads", "processes")},
    "message_data": 'policy message_data="kept"',
    "bad_input": 'policy bad_input="refused"',
    "power-loss": 'policy durability="power-loss"',
    "message-ids": "resend() or replace_message()",
    "times": "chat_times() or message_times()",
    "chat-order": "a policy chat_order, and a list of chats",
    "same_storage": "a `same_storage` attribute",
    "zones": "the system's time zone database",
    "faults": "files in its folder, async methods, or a server",
    "crash": "files in its folder",
    "disk-errors": "files in its folder, on Linux with seccomp",
    "failed-statements": 'a `database`, and policy sharing="connections"',
    "travel": "handles that can be pickled, or attach()",
    "pauses": "Linux with seccomp",
    "objects": "a store in the adapter's own process, with append()",
    "cancel": "async methods",
    "disconnect": "a database server, on Linux with seccomp",
    "http": "a subclass of adapters.http.Server",
    "reuse": "an HTTP server that is slow to start",
    "spend": "record_usage(), or send() with usage()",
    "tool": "a `tool` attribute",
    "cancel-turns": "an async send()",
    "kill-turns": "chats that outlive its process, and handles that can be pickled",
    "upgrade": "--from or --from-python",
    "from": "--from or --from-python",
    **dict.fromkeys(("built-in", "create_under", *TRAITS), "the built-in store"),
}


def _places(dump: object) -> dict[str, list[str]]:
    places = return_types.of(dict, dump).items()
    return {str(place): [*map(str, return_types.items(texts))] for place, texts in places}


DUMP = return_types.ReturnType(_places, "a dict of lists of strings")  # What dump_storage returns.


def in_words(needs: Iterable[str]) -> str:
    return " and ".join(UNLOCKED_BY.get(need, f"{need}()") for need in needs)


@frozen(slots=False)
class Target:
    """`capabilities` has the adapter's methods, and a word for each thing that they allow."""

    name: str
    source: Source  # How a host comes by the adapter.
    features: tuple[Feature, ...]
    import_name: str | None = None  # The adapter as module:attribute, if it can be imported.
    python: str | None = None  # The interpreter, for a host that cannot be a fork of this one.
    call_timeout: float = CALL_TIMEOUT
    methods: frozenset[str] = frozenset()
    capabilities: frozenset[str] = frozenset()
    policy: Policy = field(factory=Policy)
    field_scopes: Mapping[str, str] = field(factory=dict)
    database: str | None = None
    kept_tables: frozenset[str] = frozenset()
    sources: tuple[str, ...] = ()  # The modules whose branch coverage a report shows.
    async_methods: frozenset[str] = frozenset()
    compound: frozenset[str] = frozenset()  # Methods that are several calls of the store.
    lists_refusals: bool = False
    same_storage: tuple[str, ...] = ()  # Configs of which each may open another's storage.
    # The policy under each of its configs, if it has several. The first is `policy`.
    policies: Mapping[str, Policy] = field(factory=dict)
    seconds_per_append: float = 0.0
    seconds_to_open: float = 0.0
    seconds_to_open_again: float = 0.0  # In a process that has imported all that it needs.
    seconds_to_restart: float = 0.0  # Behind HTTP, what each reopen and each crash costs.
    # Whether its hosts get a scripted LLM. Until it is inspected, whether it might have `send`.
    needs_llm: bool = False
    tool: str | None = None  # The name of its tool that fetches a URL.
    seconds_per_turn: float = 0.0
    seconds_to_first_turn: float = 0.0
    scenarios: tuple[Any, ...] = ()  # Its own, beside the general ones.
    old: "Target | None" = None  # The build that plays a history up to its `upgrade`.
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # What could not be tried on it here, and why.

    @property
    def shares_imports(self) -> bool:
        """Whether what its hosts import is safe to import here, ahead of the next fork. Of anyone
        else's adapter that is not known: a module may connect, or read a key, as it is imported."""
        kind, adapter = self.source
        is_ours = kind == "object" and getattr(adapter, "__module__", "").startswith(f"{SHIPPED}.")
        return is_ours and not getattr(adapter, "imports_only_in_its_host", False)

    def can(self, *capabilities: str) -> bool:
        return self.capabilities.issuperset(capabilities)

    @property
    def speed(self) -> str:
        """As it was timed when first opened. The slower the store, the less bulk it is given."""
        return next((word for word in ("fast", "moderate") if self.can(word)), "slow")

    @property
    def is_slow_to_open(self) -> bool:
        """Such a store is given fewer and longer histories."""
        return max(self.seconds_to_open_again, self.seconds_to_restart) > SLOW_TO_OPEN

    def having(self, *capabilities: str) -> "Target":
        return evolve(self, capabilities=self.capabilities.union(capabilities))

    @cached_property
    def operations(self) -> dict[str, Operation]:
        return {each.name: each for feature in self.features for each in feature.operations}

    @cached_property
    def offered(self) -> list[Operation]:
        """The operations that it can perform, but for those that only scenarios make."""
        drawn = (each for each in self.operations.values() if each.calling.is_drawn)
        return [each for each in drawn if each.is_offered_by(self.capabilities)]

    @cached_property
    def kinds(self) -> dict[str, type[Op]]:
        return {name: each.kind for name, each in self.operations.items()}

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """Those that the adapter offers."""
        every = (each for feature in self.features for each in feature.readings)
        return {each.method: each for each in every if each.method in self.methods}

    @cached_property
    def invariants(self) -> dict[str, Invariant]:
        """All that are stated, whether or not they apply."""
        added = {each.name: each for feature in self.features for each in feature.invariants}
        return INVARIANTS | added

    @cached_property
    def applying(self) -> list[Invariant]:
        return [each for each in self.invariants.values() if self.can(*each.needs)]

    @cached_property
    def checks(self) -> list[tuple[Invariant, Check]]:
        """Those that apply, each with its clauses."""
        clauses = [clause for feature in self.features for clause in feature.clauses]
        return [
            (invariant, check)
            for invariant in self.applying
            for name, check in [(invariant.name, invariant.check), *clauses]
            if name == invariant.name
        ]

    @cached_property
    def situations(self) -> list[Situation]:
        every = (each for feature in self.features for each in feature.situations)
        return [each for each in every if self.can(*each.needs)]

    @cached_property
    def parameters(self) -> dict[str, list[str]]:
        """Every method that an adapter may have, with its parameters."""
        return parameters_of(self.features)

    @cached_property
    def policy_keys(self) -> dict[str, PolicyKey]:
        return {key.name: key for feature in self.features for key in feature.policy_keys}

    @cached_property
    def copies(self) -> list[str]:
        """Patterns for the files that its operations rightly make beside its folder."""
        return [each.calling.copies_to for each in self.offered if each.calling.copies_to]

    @cached_property
    def waivers(self) -> dict[str, list[str]]:
        """What its declarations leave out of each invariant, whatever the history."""
        return waivers(self)

    @property
    def configs(self) -> list[str]:
        return list(self.policies) or ["default"]

    def empty_state(self, config: str | None = None) -> State:
        rules = tuple(rule for feature in self.features for rule in feature.rules)
        policy = self.policies.get(config or "", self.policy)
        state = LISTS_REFUSALS.set(State(policy, rules), self.lists_refusals)
        if (own := config or self.configs[0]) in self.same_storage:
            state = OTHER_CONFIGS.set(state, tuple(c for c in self.same_storage if c != own))
        return SCOPES.set(METHODS.set(state, self.methods), self.field_scopes)

    def lacking(self, op: Op) -> str | None:
        """A capability that the target would need in order to perform `op`, if it lacks any."""
        return next((need for need in self._needs(op) if need not in self.capabilities), None)

    def _needs(self, op: Op) -> Iterator[str]:
        for part in parts(op):
            if part.name not in self.operations:
                yield "built-in"
                return
            yield from self.operations[part.name].needs(part)
            if part.via:
                yield "connections"
            if part.is_bad():
                yield "bad_input"
            if part is not op and part.name in self.compound:
                yield f"an atomic {part.name}"
            if isinstance(op, Race) and op.by == "tasks" and isinstance(part, Reopen):
                yield "threads"


def waivers(target: Target) -> dict[str, list[str]]:
    waived: dict[str, list[str]] = defaultdict(list)
    if compound := ", ".join(sorted(target.compound & target.methods)):
        waived["all-or-nothing"].append(f"compound: no fault struck {compound}")
        waived["linearizable"].append(f"compound: {compound} took part in no race")
    for policy in target.policies.values() or [target.policy]:
        if USAGE_ON_REWIND.of(policy) == "refunded" and target.can("rewind"):
            waived["usage-is-conserved"].append('usage_on_rewind="refunded": a rewind drops spend')
        if VALUES.of(policy) == "shared":
            waived["values-are-copied"].append('values="shared": the caller changes no value')
        if SEARCHED.of(policy) != "everything" and target.can("search"):
            waived["matches-model"].append('searched="own-user-messages": no reply is searched')
        for name, reason in _waived_by_design(target, policy):
            waived[name].append(reason)
    return {name: list(dict.fromkeys(reasons)) for name, reasons in waived.items()}


def _waived_by_design(target: Target, policy: Policy) -> Iterator[tuple[str, str]]:
    if policy.deletion == "deferred" and not target.can("purge"):
        reason = 'deletion="deferred": with no purge(), traces are never looked for'
        yield "nothing-left-behind", reason
        if target.can("delete_owner", "storage"):
            yield "owners-kept-apart", reason
    if policy.durability == "close":
        yield "all-or-nothing", 'durability="close": work since the last close may be lost'
    if policy.after_disk_error == "reopen" and target.can("disk-errors"):
        yield "all-or-nothing", 'after_disk_error="reopen": it need not work until it is reopened'
    if absent := [role for role in ROLES if role not in policy.roles]:
        yield "matches-model", f"roles: no {' or '.join(absent)} message is sent"
    if policy.id_form == "normalised" and policy.ids == "caller":
        yield "matches-model", 'id_form="normalised": no id is written in two ways'


def parameters_of(features: Iterable[Feature]) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for feature in features:
        table |= {each.method: each.parameters for each in feature.readings}
        table |= {
            each.name: each.parameters for each in feature.operations if not each.calling.calls
        }
        table |= {name: text.replace(",", " ").split() for name, text in feature.methods.items()}
    return table
