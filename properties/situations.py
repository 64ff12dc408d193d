"""The situations in which bugs hide. A long run that never reached one has proved too little."""

from collections.abc import Callable

from attrs import frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import Chat, split_id

from .moment import Moment
from .storage import planted_in
from .target import Target


@frozen
class Situation:
    name: str
    needs: tuple[str, ...]
    reached: Callable[[Moment], object]

    def applies(self, target: Target) -> bool:
        return target.capabilities.issuperset(self.needs)


def _unswept_predecessors(now: Moment) -> list[Chat]:
    return [chat for name, chat in now.before.db.unswept.items() if name in now.predecessors]


def _files_of_a_lost_predecessor(now: Moment) -> bool:
    owners = {*now.before.selections, *(name for name, _ in now.before.files)}
    return any(name in owners and name not in now.before.db.unswept for name in now.predecessors)


def _orphans_parent_id_returned(now: Moment) -> bool:
    return any(chat.spawner in now.predecessors for chat in now.after.db.chats.values())


def _born_id(now: Moment) -> tuple[str, int]:
    return split_id(now.after.ids[now.born] if now.born else "")


def _day_came_back(now: Moment) -> bool:
    prefix, _ = _born_id(now)
    days = {split_id(chat_id)[0] for chat_id in now.before.ids.values() if chat_id[:8].isdigit()}
    return prefix in days and prefix < max(days)


def _struck(now: Moment, *kinds: type[ops.Op]) -> bool:
    return bool(now.fault and now.fault.struck) and isinstance(getattr(now.op, "inner", 0), kinds)


def _files_outlived_the_commit(now: Moment) -> bool:
    if not (now.fault and now.died):
        return False
    texts = [text for name, files in now.before.files if name in now.died for _, text in files]
    left = [content for content in now.fault.image.values() if content and len(content) < 1000]
    return bool(planted_in(texts) & planted_in(content.decode("latin-1") for content in left))


def _upgrade_met_a_reused_id(now: Moment) -> bool:
    db = now.before.db
    return _upgraded(now) and any(now.before.holder(chat.id) for chat in db.unswept.values())


def _upgraded(now: Moment) -> bool:
    return now.before.db.schema == 1 and now.after.db.schema == 2


def _checkpoint_lost_its_files(now: Moment) -> bool:
    seen = now.look.seen.items() if now.look else ()
    return any(r.what == "checkpoints" and isinstance(v, list) and None in v for r, v in seen)


SITUATIONS = (
    Situation("an id came back", ("recreate",), lambda now: now.predecessors),
    Situation(
        "an id came back while its predecessor's grant row was still on disk",
        ("world",),
        lambda now: any(chat.grants for chat in _unswept_predecessors(now)),
    ),
    Situation(
        "an id came back while its predecessor's usage was still unfolded",
        ("world",),
        lambda now: any(chat.bookings for chat in _unswept_predecessors(now)),
    ),
    Situation(
        "an id came back beside the files of a lost database's chat",
        ("world",),
        _files_of_a_lost_predecessor,
    ),
    Situation(
        "a declassified chat's id came back",
        ("declassify", "recreate"),
        lambda now: {*now.predecessors} & {*now.before.db.audit},
    ),
    Situation(
        "a run outlived its parent, and the parent's id came back",
        ("spawn", "recreate"),
        _orphans_parent_id_returned,
    ),
    Situation("a dead handle was used", (), lambda now: now.dead_handle),
    Situation(
        "a dead handle was used while its id had a new holder",
        ("recreate",),
        lambda now: now.dead_handle and now.before.holder(now.before.ids[now.dead_handle]),
    ),
    Situation("N passed from 9 to 10", ("world",), lambda now: _born_id(now)[1] == 10),
    Situation("the clock went back over midnight", ("world",), _day_came_back),
    Situation("a restored checkpoint had lost its files", ("world",), _checkpoint_lost_its_files),
    Situation("an upgrade met a reused id", ("world",), _upgrade_met_a_reused_id),
    Situation(
        "a purge erased 64 messages or more",
        ("purge",),
        lambda now: now.scan and now.scan.erased >= 64,
    ),
    Situation(
        "a crash fell between commit and file removal", ("faults",), _files_outlived_the_commit
    ),
    Situation(
        "a fault struck an upgrade",
        ("faults",),
        lambda now: _upgraded(now) and _struck(now, ops.Reopen),
    ),
    Situation("a fault struck a purge", ("faults",), lambda now: _struck(now, ops.Purge)),
    Situation(
        "a reader blocked a purge",
        ("faults",),
        lambda now: now.gave_up_with and now.gave_up_with.kind == "PurgeBlocked",
    ),
    Situation(
        "a fault undid a write",
        ("faults",),
        lambda now: _struck(now, ops.Append, ops.Rewrite) and now.after.db == now.before.db,
    ),
    Situation(
        "a delete outlasted the fault that struck it",
        ("faults",),
        lambda now: (
            _struck(now, ops.OnChat) and now.after.db.chats.keys() < now.before.db.chats.keys()
        ),
    ),
    Situation(
        "two opens raced for a new file",
        ("world",),
        lambda now: now.calls and now.before.db.schema == 0,
    ),
    Situation("two opens raced to upgrade", ("world",), lambda now: now.calls and _upgraded(now)),
)
