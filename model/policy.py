"""Where stores rightly differ. Under any policy a new chat starts empty, and owners stay apart."""

from collections.abc import Mapping
from typing import Literal, get_args

from attrs import field, frozen

Sharing = Literal["none", "connections", "tasks", "threads", "processes"]
Role = Literal["user", "assistant", "system", "tool"]
Awaited = Literal["purge", "close"]

ROLES: tuple[Role, ...] = get_args(Role)
REQUIRED_ROLES = frozenset(["user", "assistant"])


@frozen(kw_only=True)
class Policy:
    """The keys that bear on every store. Each feature declares its own, as a `PolicyKey`."""

    # Who picks ids. "monotone" is the store, with a final number that only rises.
    ids: Literal["caller", "store", "monotone"] = "caller"
    # Whether a store takes ids for one that differ only in case, padding or Unicode form.
    id_form: Literal["exact", "normalised"] = "exact"
    roles: frozenset[Role] = frozenset(ROLES)
    # What a dead handle is refused once its id has a new holder: nothing, writes, or any use.
    handles: Literal["id", "writes", "incarnation"] = "id"
    # What becomes of a message, of usage, or of any other write that arrives after the delete.
    late_write: Literal["refused", "ignored", "afresh"] = "refused"
    late_usage: Literal["refused", "ignored"] = "refused"
    late_metadata: Literal["dropped", "afresh"] = "dropped"
    deletion: Literal["immediate", "deferred"] = "immediate"
    runs_on_delete: Literal["kept", "deleted"] = "kept"
    erased_by: Literal["purge", "purge-reset-close"] = "purge"
    after_disk_error: Literal["usable", "reopen"] = "usable"
    # What a write survives once it has returned. With "close", only a close saves it.
    durability: Literal["kill", "power-loss", "close"] = "kill"
    # The rest claim more than the default, and so widen what the suite tries.
    batch: Literal["prefix", "atomic"] = "prefix"
    bad_input: Literal["untried", "refused"] = "untried"
    taken_id: Literal["any-error", "refusal"] = "any-error"
    message_data: Literal["untried", "kept"] = "untried"
    sharing: frozenset[Sharing] = frozenset()

    of_features: Mapping[str, str] = field(factory=dict, hash=False)

    @property
    def deletes_await(self) -> tuple[Awaited, ...]:
        """What must follow a delete, in this order, before the chat is gone from the storage."""
        awaited: list[Awaited] = []
        if self.deletion == "deferred":
            awaited.append("purge")
        if self.durability == "close":
            awaited.append("close")
        return tuple(awaited)


@frozen
class PolicyKey:
    """A way in which stores with one feature differ. The first choice is the default."""

    name: str
    choices: tuple[str, ...]

    def of(self, policy: Policy) -> str:
        return policy.of_features.get(self.name, self.choices[0])
