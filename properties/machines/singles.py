"""Draws single operations on a given chat, with their arguments."""

from collections.abc import Callable

from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.model.reads import COUNTS
from sessionspec.model.text import MAX_COUNT, PURPOSES

from ..looking import COMMON_WORD, NEAR_SCOPES, SCOPES
from ..notation import with_field
from ..storage import planted_in
from . import limits
from .scene import Scene

Single = Callable[[Scene, str], ops.Op]

DAY = 86_400
ODD_TEXTS = (
    *("naïve Café", "before\0after", '"quoted" it\'s', "100% a_b *", "😀 smile", "日本語 Привет"),
    *("<b>bold</b> &amp;", "line\r\nbreak\t", "NOT this OR that", "tea tea tea", "tea", "C:\\new"),
    *("long " * 30, '{"json": null}', "\x1b[31mred", "tea for two and two for tea"),
    *("cafe\u0301 \ufb01le", "\ufeffmark\u2028break\xa0"),
)
QUERIES = (
    *("NAIVE", "cafe", "after", "before\0after", '"quoted', "it's", "100%", "te*", "^tea", "tea"),
    *("tea", "tea two", "😀", "привет", "日本語", "NOT this", "tea OR red", "body:tea", "(", ""),
    *("-tea", "long", "tea NEAR two", "20260301", "minut", "inutes"),
)
LITERALS = ("007", "1e3", "1.50", "null", "true", "[]", '{"text": "x"}', '"quoted"')
DATA = ('{"tool": "grep", "args": ["é", 1.5, null]}', "0", "[]", "false", '"\\u0000"')


def text(s: Scene) -> str:
    plain = f"{COMMON_WORD} {s.new_word()}"
    if not s.chance(s.odd_rate):
        return plain
    if s.chance(0.1):
        return s.pick(LITERALS)
    odd = s.pick(ODD_TEXTS)
    return s.pick([f"{odd} {plain}", f"{plain} {odd}", f"{plain} {odd}", f" {plain} {odd}\n", ""])


def messages(s: Scene) -> tuple[ops.Message, ...]:
    has_data = s.policy.message_data == "kept"
    return tuple(
        ops.Message(
            text(s),
            s.pick(["user", "user", "assistant"]),
            s.pick(DATA) if has_data and s.chance(s.odd_rate) else None,
        )
        for _ in range(s.pick([1, 1, 1, 2, 3]))
    )


def _length(s: Scene, chat: str) -> int:
    return len(s.state.db.chats[chat].messages) if chat in s.state.db.chats else 0


def affiliation(s: Scene) -> str | None:
    return "clinic" if s.can("create_private") and s.chance(0.7) else None


def create(s: Scene, _: str = "") -> ops.Create:
    prefix = s.pick(["job", "v2_7"]) if s.can("world") and s.chance(s.odd_rate / 4) else None
    return ops.Create(s.new_name(), affiliation(s), prefix)


def spawn(s: Scene, chat: str) -> ops.Spawn:
    return ops.Spawn(s.new_name(), chat)


def fork(s: Scene, chat: str) -> ops.Fork:
    keep = s.pick([None, s.dice.randint(0, _length(s, chat) + 1)])
    return ops.Fork(s.new_name(), chat, keep, look=True)


def delete(_: Scene, chat: str) -> ops.Delete:
    return ops.Delete(chat)


def set_clock(s: Scene, _: str = "") -> ops.SetClock:
    return ops.SetClock(s.state.clock + s.pick([1, 1, -1, 3600, DAY, -DAY, -s.state.clock]))


def append(s: Scene, chat: str) -> ops.Append:
    return ops.Append(chat, messages(s))


def rewind(s: Scene, chat: str) -> ops.Rewind:
    return ops.Rewind(chat, s.pick([0, 1, 1, 1, 2, min(_length(s, chat), 20) + 1]))


def snapshot(_: Scene, chat: str) -> ops.Snapshot:
    return ops.Snapshot(chat)


def rewrite(s: Scene, chat: str) -> ops.Op:
    taken = list(s.state.snapshots)
    if chat not in taken and not (taken and s.chance(0.3)):
        return ops.Snapshot(chat)
    source = chat if chat in taken and s.chance(0.9) else s.pick(taken)
    return ops.Rewrite(chat, source, _revised(s, s.state.snapshots[source].messages[-4:]))


def _revised(s: Scene, old: tuple[ops.Message, ...]) -> tuple[ops.Message, ...]:
    """A summary alone or beside what it keeps, or the same messages with one detail changed."""
    new = messages(s)
    if not old or s.chance(0.5):
        return () if s.chance(0.2) else new
    n = s.dice.randrange(len(old))
    role = "assistant" if old[n].role == "user" else "user"
    data = s.pick(DATA) if s.policy.message_data == "kept" else None
    edits = evolve(old[n], role=role), evolve(old[n], data=data), evolve(old[n], text=new[0].text)
    edited = [(*old[:n], edit, *old[n + 1 :]) for edit in edits]
    return s.pick([old[: n + 1] + new, new + old[n:], old[::-1], *edited])


def search(s: Scene, chat: str) -> ops.Search:
    db = s.state.db
    chats = [*db.chats.values(), *db.unswept.values(), *list(db.retired.values())[-2:]]
    texts = [message.text for held in chats for message in held.messages[-3:]]
    query = s.pick([COMMON_WORD, *sorted(planted_in(texts))])
    if s.policy.queries != "plain" and s.chance(0.7):
        present = [query for query in QUERIES if any(query[:3].lower() in t for t in texts)]
        query = s.pick(present if present and s.chance(0.5) else QUERIES)
    return ops.Search(query, s.pick([None, chat]))


def checkpoint(s: Scene, chat: str) -> ops.Checkpoint:
    names = s.pick([["notes.txt"], ["notes.txt"], ["a.txt", "src/é b.txt"]])
    return ops.Checkpoint(chat, tuple((name, s.new_word()) for name in names))


def select(s: Scene, chat: str) -> ops.Select:
    if s.chance(s.odd_rate / 3):  # Text that looks like a number. A title may have to be unique.
        return ops.Select(chat, f"0{s.dice.getrandbits(40)}")
    return ops.Select(chat, s.new_word() + (s.pick(ODD_TEXTS[:8]) if s.chance(s.odd_rate) else ""))


def grant(s: Scene, chat: str) -> ops.Grant:
    return ops.Grant(chat, *s.pick(NEAR_SCOPES if s.chance(s.odd_rate / 2) else SCOPES))


def revoke(s: Scene, chat: str) -> ops.Revoke:
    held = sorted(scope for living in s.state.db.chats.values() for scope in living.grants)
    return ops.Revoke(chat, *s.pick([*held, s.pick(SCOPES)]))


def declassify(_: Scene, chat: str) -> ops.Declassify:
    return ops.Declassify(chat)


def record_usage(s: Scene, chat: str) -> ops.RecordUsage:
    sizes = [0, 1, 10, 300, 4000, *([MAX_COUNT, 2**31] if s.chance(s.odd_rate / 4) else [])]
    fresh = ops.RecordUsage(
        chat,
        "r-" + s.new_word()[:6],
        **{count: s.pick(sizes) for count in COUNTS},  # type: ignore[arg-type]
        model=s.pick(["small", "small", "large"]),
        purpose=s.pick(["turn", *PURPOSES]),
        copies=s.pick([0, 0, 1, 3]),
    )
    booked = [b.request for living in s.state.db.chats.values() for b in living.bookings]
    if not booked or s.policy.repeated_request == "untried" or s.chance(0.7):
        return fresh
    again = s.pick(booked[-3:])
    again = again if s.chance(0.7) else evolve(again, chat=chat)
    differing = s.pick([*COUNTS, "model", "purpose", "copies"])
    return with_field(again, differing, getattr(fresh, differing)) if s.chance(0.6) else again


def bad_input(s: Scene, chat: str) -> ops.Op:
    """A sound operation, with one argument spoiled or taken to the edge of its limit."""
    if s.can("world") and s.chance(0.15):
        return limits.foreign_file(s)
    return s.pick(limits.strained(s, s.pick(with_limits(s))(s, chat)))


def with_limits(s: Scene) -> list[Single]:
    sound = append, rewrite, rewind, search, select, grant, revoke, checkpoint, record_usage
    return [single for single in (*sound, fork, create) if _can(s, single)]


def old_write(s: Scene, chat: str) -> ops.OldWrite:
    return ops.OldWrite(s.pick(OLD_WRITES)(s, chat))


OLD_WRITES: tuple[Single, ...] = (append, grant, checkpoint, record_usage)
# What gives a chat something to lose or to pass on, and everything else that takes a handle.
FURNISHINGS: tuple[Single, ...] = (
    append,
    grant,
    record_usage,
    checkpoint,
    select,
    declassify,
    spawn,
)
USES: tuple[Single, ...] = (
    *FURNISHINGS,
    *(append, append, record_usage, rewind, rewrite, revoke, fork, old_write, old_write),
    *[search, bad_input] * 4,  # These cost little, and have the most kinds of argument.
)


def offered(s: Scene, singles: tuple[Single, ...]) -> list[Single]:
    """Those that the target can perform and this history's mix includes, or else `append`."""
    return [single for single in singles if _can(s, single) and s.in_mix(single.__name__)] or [
        append
    ]


def _can(s: Scene, single: Single) -> bool:
    if single in (spawn, fork) and len(s.state.db.chats) > 6:
        return False  # Every living chat makes every look dearer.
    if single is old_write:
        return s.can("world")
    return s.can(single.__name__)
