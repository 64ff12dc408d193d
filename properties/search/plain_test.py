"""A failing history as a Python test that calls only the adapter, to debug or to paste in a report."""

import re
from collections.abc import Iterator

from sessionspec.model.answers import Refusal
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import START, State
from sessionspec.model.step import step

from ..features import shapes
from ..features.search import HITS
from ..features.usage import TOTALS
from ..history.violation import Violation
from ..host.session import Call
from ..observe.step import Read
from ..run.driver import call_for
from ..targets.target import Target

MAX_CHARACTERS = 200_000
# How an answer is put in the form in which the model gives it.
FORMS = {
    shapes.MESSAGES: '[(m["role"], m["text"], m.get("data")) for m in {}]',
    shapes.IDS: "sorted(map(str, {}))",
    HITS: 'sorted((str(hit["id"]), hit["text"]) for hit in {})',
    TOTALS: "dict({})",
}
STORED = '''def stored(folder):
    """The names and text of the store's files, and the rows of its SQLite databases."""
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        if content.startswith(b"SQLite format 3"):
            db = sqlite3.connect(path)
            for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
                yield repr(db.execute(f'SELECT * FROM "{table}"').fetchall())
        elif not path.name.endswith(("-wal", "-shm", "-journal")):
            yield f"{path.relative_to(folder)} {content!r}"
'''


class Inexpressible(Exception):
    """The history has a fault or a race, or something else that is more than calls."""


def plain_test(target: Target, violation: Violation) -> str | None:
    if target.import_name is None:
        return None
    try:
        text = _Writer(target, violation).text()
    except Inexpressible:
        return None
    return text if len(text) < MAX_CHARACTERS else None


class _Writer:
    def __init__(self, target: Target, violation: Violation) -> None:
        self.target, self.violation = target, violation
        self.module, _, self.attribute = str(target.import_name).partition(":")
        self.opened: set[int] = set()
        self.attached: set[tuple[int, str]] = set()
        self.clock = int(START.timestamp())

    def text(self) -> str:
        body = "\n".join(f"    {line}" for line in self._body())
        name = "test_" + re.sub(r"\W", "_", self.violation.invariant)
        function = f"def {name}(tmp_path):\n{body}\n"
        if self.target.async_methods:
            function = f"async def history(tmp_path):\n{body}\n\n\ndef {name}(tmp_path):\n    asyncio.run(history(tmp_path))\n"
        helper = STORED + "\n\n" if "stored(tmp_path)" in body else ""
        code = helper + function
        modules = [
            each for each in ("asyncio", "contextlib", "sqlite3", "pytest") if f" {each}." in code
        ]
        imports = [
            *(f"import {each}" for each in modules),
            f"from {self.module} import {self.attribute.partition('.')[0]}",
        ]
        claim = self.target.invariants[self.violation.invariant].claim
        return "\n".join([f"# {self.violation.invariant}: {claim}", *imports, "", "", code])

    def _body(self) -> Iterator[str]:
        violation, state = self.violation, self.target.empty_state
        ids = {chat.name: chat.id for chat in violation.chats}
        yield from self._open(0)
        for position, (op, note) in enumerate(
            zip(violation.trace, violation.notes, strict=True), 1
        ):
            if op.wrapped():
                raise Inexpressible
            is_judged = (
                position == len(violation.trace)
                and violation.subject.split()[0] == op.name
                and not violation.read
            )
            for each in self.target.operations[op.name].calls(op, state, self.target.methods):
                yield from self._statement(each, op, note == "refused", is_judged)
            if op.look and position < len(violation.trace):
                yield from self._look(violation.alive[position - 1], op.via)
            state = self._after(state, op, note, ids)
        yield from self._assertion()

    def _after(self, state: State, op: Op, note: str, ids: dict[str, str]) -> State:
        outcomes = step(state, op, ids.get(op.chat) if isinstance(op, Birth) else None)
        fitting = (
            each for each in outcomes if isinstance(each.result, Refusal) == (note == "refused")
        )
        return next(fitting, outcomes[0]).state

    def _look(self, chats: tuple[str, ...], via: int) -> Iterator[str]:
        yield "# The failure needs these reads."
        failing = self.violation.read
        for chat in chats:
            reads = [Read("read", chat)]
            if failing and failing[0] != "read":
                reads.append(Read(failing[0], failing[1] and chat, failing[2]))
            for read in reads:
                *setup, expression = self._expression(call_for(read, via))
                yield from (*setup, expression)

    def _assertion(self) -> Iterator[str]:
        violation = self.violation
        if violation.read:
            method, chat, arguments, via = violation.read
            *setup, expression = self._expression(call_for(Read(method, chat, arguments), via))
            yield from setup
            yield from self._expect(expression, self.target.readings[method].shape)
        elif violation.found and violation.subject != "bytes":
            dump = f"str({self._awaited('dump_storage', 'store.dump_storage()')})"
            where = dump if self.target.can("dump_storage") else '" ".join(stored(tmp_path))'
            yield f"assert {violation.found!r} not in {where}"
        elif violation.found:
            yield 'files = [path for path in tmp_path.rglob("*") if path.is_file()]'
            yield f"assert not [path for path in files if {violation.found[-16:].encode()!r} in path.read_bytes()]"
        elif violation.subject.split()[0] != violation.trace[-1].name:
            raise Inexpressible

    def _expect(self, expression: str, shape: shapes.Shape) -> Iterator[str]:
        right = self.violation.right_answer
        if isinstance(right, Refusal):
            yield from ("with pytest.raises(Exception):", f"    {expression}")
            return
        if right is ... or (
            shape not in FORMS
            and self.violation.subject.startswith(("usage_events", "deleted_usage"))
        ):
            raise Inexpressible
        if isinstance(right, list) and shape in FORMS:
            right = [tuple(each) for each in right] if shape is shapes.MESSAGES else sorted(right)
        seen = FORMS.get(shape, "{}").format(expression)
        if self.violation.difference.endswith("type"):  # To Python, False == 0.
            yield f"assert repr({seen}) == repr({right!r})"
        elif self.violation.stack:
            yield expression
        else:
            yield f"assert {seen} == {right!r}"

    def _statement(self, call: Call, op: Op, is_refused: bool, is_judged: bool) -> Iterator[str]:
        via, method, arguments, keep = call
        assert via is not None
        if method == "@set_clock":
            self.clock = arguments[0]
            yield from (
                self._awaited("set_clock", f"{_store(n)}.set_clock({self.clock})")
                for n in sorted(self.opened)
            )
        elif method == "@close":
            yield from [self._awaited("close", f"{_store(via)}.close()")] * (via in self.opened)
            self.opened.discard(via)
            self.attached = {each for each in self.attached if each[0] != via}
        elif method == "@open":
            yield from self._open(via)
        else:
            *setup, expression = self._expression(call)
            yield from setup
            if is_judged and (op.is_query or isinstance(self.violation.right_answer, Refusal)):
                yield from self._expect(expression, self.target.operations[op.name].calling.shape)
            elif is_refused:
                yield from ("with contextlib.suppress(Exception):", f"    {expression}")
            elif keep and keep[0] != "nothing":
                self.attached.add((via, _variable(keep)))
                yield (
                    f"{_variable(keep)} = {self._own(via, keep)} = {expression}"
                    if self._is_tied(keep)
                    else f"{_variable(keep)} = {expression}"
                )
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
                written.append(repr(each))
                continue
            if self._is_tied(each) and (via, _variable(each)) not in self.attached:
                self.attached.add((via, _variable(each)))
                lines.append(
                    f"{self._own(via, each)} = "
                    + self._awaited("attach", f"{_store(via)}.attach({_variable(each)})")
                )
            written.append(self._own(via, each) if self._is_tied(each) else _variable(each))
        return [*lines, self._awaited(method, f"{_store(via)}.{method}({', '.join(written)})")]

    def _open(self, via: int) -> Iterator[str]:
        if via not in self.opened:
            self.opened.add(via)
            yield f"{_store(via)} = {self.attribute}(tmp_path)"
            for method, arguments in (("open", ""), ("set_clock", self.clock)):
                if self.target.can(method):
                    yield self._awaited(method, f"{_store(via)}.{method}({arguments})")

    def _is_tied(self, key: tuple[str, str]) -> bool:
        return key[0] == "chat" and self.target.can("attach")

    def _own(self, via: int, key: tuple[str, str]) -> str:
        return f"{_variable(key)}_in_{_store(via)}"

    def _awaited(self, method: str, expression: str) -> str:
        return f"await {expression}" if method in self.target.async_methods else expression


def _store(via: int) -> str:
    return "other" if via else "store"


def _variable(key: tuple[str, str]) -> str:
    kind, name = key
    if not re.fullmatch("[a-z][0-9]*", name):
        raise Inexpressible
    return name if kind == "chat" else f"{kind}_of_{name}"
