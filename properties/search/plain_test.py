"""A failing history as a Python test that calls only the adapter, to debug or to send upstream."""

import re
from collections.abc import Generator, Iterator
from itertools import product
from textwrap import indent

from sessionspec.model.answers import Refusal
from sessionspec.model.features.held_turns import Interrupt
from sessionspec.model.features.items import AppendItems
from sessionspec.model.features.turns import Send, has_turns, sends_in
from sessionspec.model.lifecycle import Restart, Upgrade
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import START, State
from sessionspec.model.step import step

from ..features import return_types
from ..features.search import HITS
from ..features.usage import TOTALS
from ..history.text import printable
from ..history.violation import Violation
from ..host.session import Call, Key
from ..observe.step import Read
from ..run.driver import call_for
from ..targets.target import Target
from . import plain_turns

MAX_CHARACTERS = 200_000
# How an answer is put in the form in which the model gives it.
FORMS = {
    return_types.MESSAGES: '[(m["role"], m["text"], m.get("data")) for m in map(dict, {})]',
    return_types.IDS: "sorted(map(str, {}))",
    HITS: 'sorted((str(hit["id"]), hit["text"]) for hit in {})',
    TOTALS: "dict({})",
}
READS_WITH_NO_FORM = ("usage_events", "deleted_usage", "chat_times", "message_times")

ID_OF = '''def id_of(handle):
    """The store picks its own ids, which may differ from run to run."""
    return str(handle["id"] if isinstance(handle, dict) else getattr(handle, "id", handle))
'''
IN_TABLE = '''def in_table(folder, table):
    """The rows of that table, in whichever SQLite database has it."""
    rows = []
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_size and not path.name.endswith(("-wal", "-shm")):
            with contextlib.suppress(sqlite3.DatabaseError):
                with contextlib.closing(sqlite3.connect(path)) as db:
                    rows += db.execute(f'SELECT * FROM "{table}"').fetchall()
    return str(rows)
'''
IN_FILES = '''def in_files(folder, kept):
    """The names and the content of the store's files, but for those that it keeps by design."""
    text = ""
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        content = path.read_bytes() if path.is_file() else b""
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in kept):
            text += name + " " + content.decode(errors="replace")
    return text
'''
NOT_PLAIN_FILES = ("*-wal", "*-shm", "*-journal")


class Inexpressible(Exception):
    """The history has a fault or a race, or something else that is more than calls."""


def plain_test(target: Target, violation: Violation) -> str | None:
    if target.import_name is None or target.can("http"):  # Only the suite starts a server.
        return None
    try:
        text = _Writer(target, violation).text()
    except Inexpressible:
        return None
    return text if len(text) < MAX_CHARACTERS else None


class _Writer:
    """Whatever the store or the history says goes into the code by `repr`, or not at all."""

    def __init__(self, target: Target, violation: Violation) -> None:
        self.target, self.violation = target, violation
        self.module, _, self.attribute = str(target.import_name).partition(":")
        self.opened: set[int] = set()
        self.attached: set[tuple[int, Key]] = set()
        self.minted: dict[str, str] = {}  # The chat that got each id, if the store picks them.
        self.clock = int(START.timestamp())
        self.imports: set[str] = set()
        self.helpers: set[str] = set()
        is_read_by_other = violation.read is not None and violation.read[-1]
        uses_other = is_read_by_other or any(op.via for op in violation.trace)
        self.vias = (0, 1) if uses_other else (0,)

    def text(self) -> str:
        violation = self.violation
        body = "".join(f"{line}\n" for line in self._body())
        if self.target.can("destroy_storage"):
            destroy = self._call(0, "destroy_storage")
            opening, rest = body.split("\n", 1)
            body = f"{opening}\ntry:\n{_indented(rest)}finally:\n    {destroy}\n"
        if self.target.needs_llm:  # Its constructor may want the LLM's address, turns or no turns.
            body = plain_turns.with_the_llm(body, self.target.tool)
            self.imports |= {"os", "unittest.mock"}
        name = "test_" + re.sub(r"\W", "_", violation.invariant)
        functions = [f"def {name}(tmp_path):\n{_indented(body)}"]
        if self.target.async_methods:
            self.imports.add("asyncio")
            functions = [
                f"async def history(tmp_path):\n{_indented(body)}",
                f"def {name}(tmp_path):\n    asyncio.run(history(tmp_path))\n",
            ]
        head = [
            _comment(f"{violation.invariant}: {self.target.invariants[violation.invariant].claim}"),
            _comment(f"It fails at {violation.message}"),
            *(f"import {module}" for module in sorted(self.imports)),
            *[plain_turns.import_line(violation)] * self.target.needs_llm,
            f"from {self.module} import {self.attribute.partition('.')[0]}",
            "",
        ]
        return "\n\n".join(["\n".join(head), *sorted(self.helpers), *functions])

    def _body(self) -> Iterator[str]:
        violation, state = self.violation, self.target.empty_state(self.violation.config)
        ids = {chat.name: chat.id for chat in violation.chats}
        for via in self.vias:  # Both at once, as a store may read its files only when it opens.
            yield from self._open(via)
        for position, (op, note) in enumerate(zip(violation.trace, violation.notes, strict=True)):
            if isinstance(op, Interrupt) and op.by == "cancel":
                state = yield from self._cancelled_turn(op, state)
                continue
            if op.wrapped() or isinstance(op, Restart | Upgrade | AppendItems):
                raise Inexpressible
            is_last, is_refused = position + 1 == len(violation.trace), note == "refused"
            for call in self.target.operations[op.name].calls(op, state, self.target.methods):
                lines = self._statement(call, op, is_refused, is_last and self._fails_at_a_call)
                yield from self._turn(op, [*lines]) if isinstance(op, Send) else lines
            minted = ids.get(op.chat) if isinstance(op, Birth) else None
            if isinstance(op, Birth) and minted and op.id_in(state) is None:
                self.minted.setdefault(minted, op.chat)
            if op.look and not is_last:
                vias = self.vias if op.name == "reopen" else (op.via,)
                yield from self._reads(violation.alive[position], vias)
            state = _after(state, op, minted, is_refused)
        if violation.subject in plain_turns.SUBJECTS and sends_in(violation.trace[-1]):
            yield from plain_turns.assertion(violation)
        elif violation.read:
            method, chat, *_ = violation.read
            if method == "read" and has_turns(state, str(chat)):  # Only its words are known.
                raise Inexpressible
            yield from self._assert_read(*violation.read)
        elif violation.found:
            yield self._assert_no_trace()
        elif not self._fails_at_a_call:
            raise Inexpressible

    def _turn(self, send: Send, statements: list[str]) -> Iterator[str]:
        if send.has_trouble:
            self.imports.add("contextlib")
        return plain_turns.played(send, statements)

    def _cancelled_turn(self, op: Interrupt, state: State) -> Generator[str, None, State]:
        [send] = sends_in(op)
        [call] = self.target.operations[send.name].calls(send, state, self.target.methods)
        *setup, expression = self._expression(call)
        yield from (*setup, *plain_turns.cancelled(op, send, expression))
        return _after(state, send, None, is_refused=False)

    @property
    def _fails_at_a_call(self) -> bool:
        """And not at a read, or at what the storage holds."""
        violation = self.violation
        return not violation.read and violation.subject == violation.trace[-1].name

    def _reads(self, chats: tuple[str, ...], vias: tuple[int, ...]) -> Iterator[str]:
        reads = [Read("read", chat) for chat in chats]
        if self.violation.read:
            method, of_a_chat, arguments, _ = self.violation.read
            reads += [Read(method, chat, arguments) for chat in (chats if of_a_chat else [None])]
        yield "# The failure needs these reads."
        for via, read in product(vias, dict.fromkeys(reads)):
            yield from self._expression(call_for(read, via))

    def _assert_read(
        self, method: str, chat: str | None, arguments: tuple[object, ...], via: int
    ) -> Iterator[str]:
        *setup, expression = self._expression(call_for(Read(method, chat, arguments), via))
        yield from setup
        yield from self._expect(expression, self.target.readings[method].returns)

    def _assert_no_trace(self) -> str:
        place, trace = self.violation.subject, self.violation.found
        kept = sorted(self.target.kept_tables)
        if self.target.can("dump_storage"):
            self.imports.add("fnmatch")
            is_kept = f"any(fnmatch.fnmatchcase(place, pattern) for pattern in {kept!r})"
            dump = self._call(0, "dump_storage")
            where = f"str([(place, held) for place, held in ({dump}).items() if not {is_kept}])"
        elif place.startswith("table "):
            self.imports |= {"contextlib", "sqlite3"}
            self.helpers.add(IN_TABLE)
            table = place.removeprefix("table ").replace('"', '""')
            where = f"in_table(tmp_path, {table!r})"
        else:
            self.imports.add("fnmatch")
            self.helpers.add(IN_FILES)
            if place == "bytes":  # A page may have split a word.
                return f"assert {trace[-16:]!r} not in in_files(tmp_path, [])"
            database = [self.target.database] if self.target.database else []
            where = f"in_files(tmp_path, {[*kept, *database, *NOT_PLAIN_FILES]!r})"
        return f"assert {self._literal(trace)} not in {where}"

    def _expect(self, expression: str, returns: return_types.ReturnType) -> Iterator[str]:
        violation, right = self.violation, self.violation.right_answer
        if isinstance(right, Refusal):
            self.imports.add("pytest")
            is_listed = self.target.lists_refusals and not right.by_any_error
            yield f"with pytest.raises({'tuple(store.refusals)' if is_listed else 'Exception'}):"
            yield f"    {expression}"
            return
        if violation.stack or violation.is_fatal:
            yield expression
            return
        if right is ... or violation.subject.startswith(READS_WITH_NO_FORM):
            raise Inexpressible
        seen, expected = FORMS.get(returns, "{}").format(expression), self._literal(right)
        if returns in (return_types.IDS, HITS):
            expected = f"sorted({expected})"
        if violation.signature.difference.endswith("type"):  # To Python, False == 0.
            self.imports.add("pprint")
            yield f"assert pprint.pformat({seen}) == pprint.pformat({expected})"
        else:
            yield f"assert {seen} == {expected}"

    def _statement(self, call: Call, op: Op, is_refused: bool, is_judged: bool) -> Iterator[str]:
        via, method, arguments, keep = call
        assert via is not None
        if method == "@set_clock":
            self.clock = arguments[0]
            yield from (self._call(n, "set_clock", str(self.clock)) for n in sorted(self.opened))
            return
        if method == "@open":
            yield from self._open(via)
            return
        if method == "@close":
            yield from self._close(via)
            return
        *setup, expression = self._expression(call)
        yield from setup
        if is_judged and (op.is_query or isinstance(self.violation.right_answer, Refusal)):
            yield from self._expect(expression, self.target.operations[op.name].calling.returns)
        elif is_refused and not is_judged:
            self.imports.add("contextlib")
            yield from ("with contextlib.suppress(Exception):", f"    {expression}")
        elif keep and self._is_tied(keep):
            self.attached.add((via, keep))
            yield f"{_variable(keep)} = {_attached(via, keep)} = {expression}"
        elif keep and keep[0] != "nothing":
            yield f"{_variable(keep)} = {expression}"
        else:
            yield expression

    def _expression(self, call: Call) -> list[str]:
        """Any statements that the call needs first, and then the call."""
        via, method, arguments, _ = call
        if via is None or method.startswith("@"):
            raise Inexpressible
        lines, written = list(self._open(via)), []
        for each in arguments:
            if type(each) is not tuple:
                written.append(self._literal(each))
            elif not self._is_tied(each):
                written.append(_variable(each))
            else:
                if (via, each) not in self.attached:
                    self.attached.add((via, each))
                    attach = self._call(via, "attach", _variable(each))
                    lines.append(f"{_attached(via, each)} = {attach}")
                written.append(_attached(via, each))
        return [*lines, self._call(via, method, *written)]

    def _literal(self, value: object) -> str:
        if isinstance(value, str) and value in self.minted:
            self.helpers.add(ID_OF)
            return f"id_of({_variable(('chat', self.minted[value]))})"
        if isinstance(value, list):
            return f"[{', '.join(map(self._literal, value))}]"
        if isinstance(value, tuple):
            items = ", ".join(map(self._literal, value))
            return f"({items},)" if len(value) == 1 else f"({items})"
        return repr(value)

    def _open(self, via: int) -> Iterator[str]:
        if via in self.opened:
            return
        self.opened.add(via)
        config = f", **{self.attribute}.configs[{self.violation.config!r}]"
        has_configs = self.target.configs != ["default"]
        yield f"{_store(via)} = {self.attribute}(tmp_path{config if has_configs else ''})"
        if self.target.can("open"):
            yield self._call(via, "open")
        if self.target.can("set_clock"):
            yield self._call(via, "set_clock", str(self.clock))

    def _close(self, via: int) -> Iterator[str]:
        if via in self.opened:
            yield self._call(via, "close")
        self.opened.discard(via)
        self.attached = {each for each in self.attached if each[0] != via}

    def _is_tied(self, key: Key) -> bool:
        """Whether each connection has a version of its own."""
        return key[0] == "chat" and self.target.can("attach")

    def _call(self, via: int, method: str, *arguments: str) -> str:
        expression = f"{_store(via)}.{method}({', '.join(arguments)})"
        return f"await {expression}" if method in self.target.async_methods else expression


def _after(state: State, op: Op, minted: str | None, is_refused: bool) -> State:
    outcomes = step(state, op, minted)
    fitting = (each for each in outcomes if isinstance(each.result, Refusal) == is_refused)
    return next(fitting, outcomes[0]).state


def _store(via: int) -> str:
    return "other" if via else "store"


def _variable(key: Key) -> str:
    kind, name = key
    if not re.fullmatch("[a-z][0-9]*", name):
        raise Inexpressible
    return name if kind == "chat" else f"{kind}_of_{name}"


def _attached(via: int, key: Key) -> str:
    return f"{_variable(key)}_in_{_store(via)}"


def _comment(text: str) -> str:
    """On one line. In a file's first two, Python would act on "coding:" or "coding="."""
    return "# " + re.sub("coding(?=[:=])", "coding ", printable(text))


def _indented(code: str) -> str:
    return indent(code, "    ")
