"""Every small mechanical change to the store's source: to its Python, and to its SQL."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.operators.provider import OperatorProvider

Edit = tuple[int, int, str]  # A span of the source, and what replaces it.

# What keeps a write or a removal inside the store's folder: these lines, and these functions.
GUARDS = re.compile(
    r'\broots\b|disk\.remove|rmtree|\.unlink\(|"\.\."|for name in names:|_is_inside|_may_hold'
)
GUARD_FUNCTIONS = {
    *("checks.file_names", "disk.real", "disk.remove"),
    *("files._home", "files._is_inside", "files._may_hold"),
}

SQL = re.compile(r"\b(SELECT|INSERT|REPLACE|UPDATE|DELETE|CREATE|WHERE|AND)\b|= \?")
CONDITION_START = re.compile(
    r"\b(?:WHERE|WHEN|(?<!INSERT )OR|AND(?! UNBOUNDED)|ON(?= [\w.]+ = )) \(?|^(?=incarnation )"
)
CONDITION_END = re.compile(
    r"\s+(AND|OR|ORDER|GROUP|LIMIT|UNION|WHERE|ON|LEFT|CROSS|RETURNING|BEGIN|\{narrowing)\b|[;)]|$"
)
ORDER_TERM = re.compile(r"(?:ORDER BY |(?<=stem), |(?<=\)\)), )\w+(?:\(.*\))?( DESC)?")
TRIGGER_STEP = re.compile(r"(?<=\s)(?:INSERT INTO|UPDATE|REPLACE) [^;]*;|\{REFUSE_ORPHAN\}")
COMPARISON = re.compile(r"(?<= )(?:[<>]=?|=)(?= )|\b(?:IS NOT|IS|NOT IN|IN|(?<!IF )NOT EXISTS)\b")
FLIPS = {
    "=": ["!="],
    ">": [">=", "<="],
    ">=": [">", "<"],
    "<": ["<=", ">="],
    "<=": ["<", ">"],
    "IS": ["IS NOT"],
    "IS NOT": ["IS"],
    "IN": ["NOT IN"],
    "NOT IN": ["IN"],
    "NOT EXISTS": ["EXISTS"],
}


class Mutant(NamedTuple):
    key: str  # The function and the change, with no line number.
    language: str
    path: Path
    source: str
    is_safe: bool  # To run: it leaves the guards alone.


class Source:
    def __init__(self, path: Path) -> None:
        self.text = path.read_text(encoding="ascii")  # So that `ast` counts columns as we do.
        self.tree = ast.parse(self.text)
        self._lines = [0, *accumulate(map(len, self.text.splitlines(keepends=True)))]

    def offset(self, line: int, column: int) -> int:
        return self._lines[line - 1] + column

    def span(self, node: ast.expr | ast.stmt) -> range:
        assert node.end_lineno and node.end_col_offset
        start = self.offset(node.lineno, node.col_offset)
        return range(start, self.offset(node.end_lineno, node.end_col_offset))

    def line_at(self, offset: int) -> str:
        return self.text.splitlines()[self.text.count("\n", 0, offset)]

    def name_at(self, offset: int) -> str:
        """The function, or else the class or the constant."""
        name = ""
        for node in [*self.tree.body, *ast.walk(self.tree)]:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and offset in self.span(node):
                name = node.name
            elif isinstance(node, ast.Assign) and not name and offset in self.span(node):
                name = ast.unparse(node.targets[0])
        return name

    def inert(self) -> Iterator[range]:
        """Annotations, type aliases, docstrings and the text of errors."""
        for node in ast.walk(self.tree):
            match node:
                case (
                    ast.arg(annotation=ast.expr() as part)
                    | ast.AnnAssign(annotation=part)
                    | ast.FunctionDef(returns=ast.expr() as part)
                    | ast.Assign(value=ast.Subscript(value=ast.Name(id="tuple")) as part)
                    | ast.Expr(value=ast.Constant() as part)
                    | ast.Raise(exc=ast.expr() as part)
                ):
                    yield self.span(part)


def python_edits(source: Source) -> Iterator[Edit]:
    provider = OperatorProvider()
    operators = [provider[name]() for name in provider if not provider[name].arguments()]
    for node in ast_nodes(get_ast(source.text)):
        for operator in operators:
            for index, _ in enumerate(operator.mutation_positions(node)):
                changed = operator.mutate(deepcopy(node, {id(node.parent): node.parent}), index)
                end = source.offset(*node.end_pos)
                yield end - len(node.get_code()), end, changed.get_code() if changed else ""


def sql_edits(source: Source) -> Iterator[Edit]:
    nodes = list(ast.walk(source.tree))
    pieces = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(attr="_run") as method):
                span = source.span(method)
                yield span.start, span.stop, "(lambda *_: [])"
            case ast.Assign(
                targets=[ast.Name(id="CREATE" | "FROM_1" | "FROM_2" | "SINCE_3")],
                value=ast.Tuple() as steps,
            ):
                for span in map(source.span, steps.elts):
                    yield span.start, span.stop, "*()"
            case ast.Constant(value=str()) | ast.JoinedStr() if node not in pieces:
                span = source.span(node)
                literal = source.text[span.start : span.stop]
                if SQL.search(literal):
                    sql = literal.removeprefix("f").strip('"')
                    base = span.start + literal.index(sql)
                    yield from ((base + a, base + b, new) for a, b, new in _within(sql))


def _within(sql: str) -> Iterator[Edit]:
    conditions = list(_conditions(sql))
    for span in conditions:
        # A condition is made idle and not cut out, so that its parameters still bind.
        is_alternative = sql[: span.start].endswith("OR ") or sql[span.stop :].startswith(" OR ")
        idle = "0 AND" if is_alternative else "1 OR"
        yield span.start, span.stop, f"({idle} {sql[span.start : span.stop]})"
    for match in COMPARISON.finditer(sql):
        # Outside a condition, = assigns.
        if match[0] != "=" or any(match.start() in span for span in conditions):
            yield from ((*match.span(), flipped) for flipped in FLIPS[match[0]])
    for match in ORDER_TERM.finditer(sql, (sql + "ORDER BY").index("ORDER BY")):
        yield *match.span(), match[0].removesuffix(" DESC") if match[1] else f"{match[0]} DESC"
    if "CREATE TRIGGER" in sql:
        yield from ((*match.span(), "SELECT 1;") for match in TRIGGER_STEP.finditer(sql))


def _conditions(sql: str) -> Iterator[range]:
    for opening in CONDITION_START.finditer(sql):
        start = opening.end()
        for closing in CONDITION_END.finditer(sql, start):
            condition = sql[start : closing.start()]
            if condition.count("(") == condition.count(")"):
                yield range(start, closing.start())
                break


def _shared(a: list[str], b: list[str]) -> int:
    """The length of the common prefix."""
    differences = (n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


def _compiles(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec")
    except SyntaxError:
        return False
    return True


def _describe(old: str, new: str) -> tuple[int, str]:
    """Where two sources part, and the change as `before [old => new] after`."""
    a, b = (re.findall(r"\s*(?:\w+|[-+*/<>=!]+|\S)", text) for text in (old, new))
    bare_a, bare_b = ([token.strip() for token in tokens] for tokens in (a, b))
    head = _shared(bare_a, bare_b)
    tail = _shared(bare_a[head:][::-1], bare_b[head:][::-1])
    was, now = ("".join(tokens[head : len(tokens) - tail]).split() for tokens in (a, b))
    before, after = "".join(a[:head][-4:]), "".join(a[len(a) - tail :][:8])
    change = f"{before} [{' '.join(was[:8])} => {' '.join(now[:8])}] {after}"
    return len("".join(a[: head + 1])) - 1, " ".join(change.split())


def _functions(folder: Path) -> Iterator[str]:
    for path in folder.glob("*.py"):
        nodes = ast.walk(Source(path).tree)
        yield from (f"{path.stem}.{n.name}" for n in nodes if isinstance(n, ast.FunctionDef))


def mutants(folder: Path) -> Iterator[Mutant]:
    if missing := GUARD_FUNCTIONS - {*_functions(folder)}:
        raise LookupError(f"{min(missing)} is gone: name what guards the store's paths now")
    keys: Counter[str] = Counter()
    for path in sorted(folder.glob("*.py")):
        source = Source(path)
        inert, seen = list(source.inert()), {source.text}
        for language, edits in (("Python", python_edits), ("SQL", sql_edits)):
            for start, stop, new in sorted(edits(source)):
                text = source.text[:start] + new + source.text[stop:]
                offset, change = _describe(source.text, text)
                if text in seen or any(offset in span for span in inert) or not _compiles(text):
                    continue
                seen.add(text)
                place = f"{path.stem}.{source.name_at(offset)}"
                key = f"{place}: {change}"
                keys[key] += 1
                key += f" #{keys[key]}" * (keys[key] > 1)
                is_guard = place in GUARD_FUNCTIONS or GUARDS.search(source.line_at(offset))
                yield Mutant(key, language, path, text, not is_guard)
