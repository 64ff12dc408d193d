"""Token usage, kept both as events and as running totals."""

from collections.abc import Iterable, Sequence

from . import checks
from .database import Database
from .errors import InvalidInput, RequestConflict
from .values import Handle, Request, Spend, Tokens, Usage, UsageEvent

COUNTS = "input, output, cache_read, cache_write"
SUMS = """coalesce(sum(input), 0), coalesce(sum(output), 0),
    coalesce(sum(cache_read), 0), coalesce(sum(cache_write), 0)"""
CANONICAL = "usage_events WHERE stamped_on IS NULL"


def _counts(tokens: Tokens) -> tuple[int, ...]:
    return tokens.input, tokens.output, tokens.cache_read, tokens.cache_write


def _check(request: Request, stamp_on: Sequence[str]) -> list[str]:
    checks.instance("the request", request, Request)
    checks.instance("the tokens", request.tokens, Tokens)
    checks.text("the request id", request.id)
    checks.text("the model", request.model)
    if request.purpose not in ("turn", "compaction", "evaluation"):
        raise InvalidInput(f"a purpose is turn, compaction or evaluation, not {request.purpose!r}")
    for count in _counts(request.tokens):
        checks.count("a token count", count)
    if isinstance(stamp_on, str):
        raise InvalidInput("stamp_on is a list of names, not one string")
    if not isinstance(stamp_on, Iterable):
        raise InvalidInput(f"stamp_on is a list of names, not {type(stamp_on).__name__}")
    names = list(stamp_on)
    for name in names:
        checks.text("a name in stamp_on", name)
    return names


class Ledger(Database):
    def record_usage(self, chat: Handle, request: Request, stamp_on: Sequence[str] = ()) -> None:
        """Book a request once, and stamp a copy on each message or tool call it produced."""
        stamp_on = _check(request, stamp_on)
        with self._writing(chat):
            if earlier := self._events("AND request_id = ?", chat.incarnation, request.id):
                if earlier[0].request != request:
                    raise RequestConflict(f"request {request.id!r} is booked with other figures")
            else:
                self._book(chat, request, stamp_on)

    def _book(self, chat: Handle, request: Request, stamp_on: Sequence[str]) -> None:
        for stamped_on in (None, *stamp_on):
            self._run(
                f"""INSERT INTO usage_events (chat_id, incarnation, request_id, model, purpose,
                    stamped_on, at, {COUNTS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                *(chat.id, chat.incarnation, request.id, request.model, request.purpose),
                *(stamped_on, self._now(), *_counts(request.tokens)),
            )
        self._run(
            """UPDATE chats SET input = input + ?, output = output + ?,
            cache_read = cache_read + ?, cache_write = cache_write + ? WHERE id = ?""",
            *_counts(request.tokens),
            chat.id,
        )

    def usage(self, chat: Handle) -> Usage:
        with self._reading(chat):
            return self._usage("incarnation = ?", chat.incarnation)

    def usage_events(self, chat: Handle) -> list[UsageEvent]:
        """Canonical events and their copies, oldest first."""
        with self._reading(chat):
            return self._events("", chat.incarnation)

    def spend(self) -> Spend:
        with self._reading():
            # A chat that an older build deleted has events until the next sweep folds them.
            deleted = self._run(
                f"""SELECT day, model, {SUMS} FROM (SELECT day, model, {COUNTS} FROM deleted_spend
                    UNION ALL SELECT date(at, 'unixepoch'), model, {COUNTS} FROM {CANONICAL}
                    AND incarnation IN (SELECT incarnation FROM retired)) GROUP BY day, model"""
            )
            live = self._usage("incarnation IN (SELECT incarnation FROM chats)")
        return Spend(live, {(day, model): Tokens(*counts) for day, model, *counts in deleted})

    def _usage(self, whose: str, *args: object) -> Usage:
        [events] = self._run(f"SELECT {SUMS} FROM {CANONICAL} AND {whose}", *args)
        [totals] = self._run(f"SELECT {SUMS} FROM chats WHERE {whose}", *args)
        return Usage(Tokens(*events), Tokens(*totals))

    def _events(self, narrowing: str, *args: object) -> list[UsageEvent]:
        rows = self._run(
            f"""SELECT stamped_on, request_id, model, purpose, {COUNTS} FROM usage_events
            WHERE incarnation = ? {narrowing} ORDER BY id""",
            *args,
        )
        return [
            UsageEvent(Request(request_id, model, Tokens(*counts), purpose), stamped_on)
            for stamped_on, request_id, model, purpose, *counts in rows
        ]

    def _fold_usage(self, incarnation: str) -> None:
        """Keep a dead chat's spend, and forget whose it was."""
        self._run(
            f"""INSERT INTO deleted_spend
            SELECT date(at, 'unixepoch'), model, {COUNTS} FROM {CANONICAL} AND incarnation = ?
            ON CONFLICT DO UPDATE SET input = input + excluded.input,
                output = output + excluded.output, cache_read = cache_read + excluded.cache_read,
                cache_write = cache_write + excluded.cache_write""",
            incarnation,
        )
        self._run("DELETE FROM usage_events WHERE incarnation = ?", incarnation)
