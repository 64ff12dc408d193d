"""Where stores rightly differ. Under any policy a new chat starts empty, and owners stay apart."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

Sharing = Literal["none", "connections", "tasks", "threads", "processes"]


@frozen(kw_only=True)
class Policy:
    """The keys that bear on every store. Each feature declares its own, as a `PolicyKey`."""

    # Who picks ids. "monotone" is the store, with a final number that only rises.
    ids: Literal["caller", "store", "monotone"] = "caller"
    # What a dead handle is refused once its id has a new holder: nothing, writes, or any use.
    handles: Literal["id", "writes", "incarnation"] = "id"
    # What becomes of a message, or of usage, that arrives after the delete.
    late_write: Literal["refused", "ignored", "afresh"] = "refused"
    late_usage: Literal["refused", "ignored"] = "refused"
    runs_on_delete: Literal["kept", "deleted"] = "kept"
    erased_by: Literal["purge", "purge-reset-close"] = "purge"
    # The rest claim more than the default, and so widen what the suite tries.
    batch: Literal["prefix", "atomic"] = "prefix"
    durability: Literal["kill", "power-loss"] = "kill"
    bad_input: Literal["untried", "refused"] = "untried"
    message_data: Literal["untried", "kept"] = "untried"
    sharing: frozenset[Sharing] = frozenset()

    of_features: Mapping[str, str] = field(factory=dict, hash=False)


@frozen
class PolicyKey:
    """A way in which stores with one feature differ. The first choice is the default."""

    name: str
    choices: tuple[str, ...]

    def of(self, policy: Policy) -> str:
        return policy.of_features.get(self.name, self.choices[0])
