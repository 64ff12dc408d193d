"""The spec: the invariants' own docstrings, as Markdown."""

from collections.abc import Iterator

from ..builtin.mutants import MUTANTS
from ..invariants import INVARIANTS, Invariant
from ..invariants.base import needs_in_words

HEAD = """# The spec

These are the claims that sessionspec checks. `sessionspec spec` writes this page from the
docstrings in `properties/invariants/`, so change them and not this. Each mutant is the built-in
store with one fault, which `sessionspec check mutant:NAME` finds by search.
"""


def spec() -> str:
    rows = [f"| [`{name}`](#{name}) | {each.claim} |" for name, each in INVARIANTS.items()]
    sections = [line for invariant in INVARIANTS.values() for line in _section(invariant)]
    return "\n".join([HEAD, "| Invariant | Claim |", "|---|---|", *rows, *sections])


def _section(invariant: Invariant) -> Iterator[str]:
    claim, *paragraphs = (" ".join(text.split()) for text in invariant.doc.split("\n\n"))
    parts = dict(paragraph.split(": ", 1) for paragraph in paragraphs)
    *history, outcome = parts["Broken by"].split("; ")
    yield f"\n## {invariant.name}\n\n**{claim}**\n"
    yield f"Why it matters: {parts['Why']}\n\nNot claimed: {parts['Not claimed']}\n"
    if invariant.needs:
        yield f"It needs {needs_in_words(invariant.needs)}.\n"
    yield "\n".join(["A history that would break it:\n\n```", *history, f"# {outcome}", "```\n"])
    yield "| Mutant | Fault | Source |\n|---|---|---|"
    for mutant in MUTANTS.values():
        if mutant.breaks == invariant.name:
            source = f"[report]({mutant.report})" if mutant.report else "synthetic"
            yield f"| `{mutant.name}` | {mutant.fault} | {source} |"
