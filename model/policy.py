"""Where stores rightly differ. Under any policy a new chat starts empty, and owners stay apart."""

from typing import Literal

from attrs import frozen

Sharing = Literal["none", "connections", "tasks", "threads", "processes"]


@frozen(kw_only=True)
class Policy:
    # Who picks ids. "monotone" is the store, with a final number that only rises.
    ids: Literal["caller", "store", "monotone"] = "caller"
    # What a dead handle is refused once its id has a new holder: nothing, writes, or any use.
    handles: Literal["id", "writes", "incarnation"] = "id"
    # What becomes of a message, or of usage, that arrives after the delete.
    late_write: Literal["refused", "ignored", "afresh"] = "refused"
    late_usage: Literal["refused", "ignored"] = "refused"
    usage_on_rewind: Literal["kept", "refunded"] = "kept"
    usage_in_turn: Literal["added", "replaced"] = "added"
    spend_on_delete: Literal["kept", "gone"] = "gone"
    runs_on_delete: Literal["kept", "deleted"] = "kept"
    erased_by: Literal["purge", "purge-reset-close"] = "purge"
    # "own-user-messages" is a search within one chat, of what its user said.
    searched: Literal["everything", "own-user-messages"] = "everything"
    # The rest claim more than the default, and so widen what the suite tries.
    batch: Literal["prefix", "atomic"] = "prefix"
    durability: Literal["kill", "power-loss"] = "kill"
    repeated_request: Literal["untried", "ignored"] = "untried"
    undone_change: Literal["untried", "stale"] = "untried"
    bad_input: Literal["untried", "refused"] = "untried"
    message_data: Literal["untried", "kept"] = "untried"
    field_values: Literal["text", "json"] = "text"
    queries: Literal["plain", "words", "ranked-words"] = "plain"
    sharing: frozenset[Sharing] = frozenset()
