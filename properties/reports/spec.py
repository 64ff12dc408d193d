"""The spec: the invariants' own docstrings, as Markdown."""

import inspect
from collections.abc import Iterator, Sequence

from ..builtin.feature import builtin
from ..builtin.mutants import MUTANTS
from ..features import FEATURES
from ..features.feature import Feature
from ..invariants import INVARIANTS, Invariant
from ..targets.target import Target, in_words

HEAD = """# The spec

These are the claims that sessionspec checks. `sessionspec spec` writes this page from the
docstrings in `properties/invariants/` and of the features' clauses, so change them and not this.
Each mutant is the built-in store with one fault, which `sessionspec check mutant:NAME` finds
by search.
"""


def spec(target: Target | None = None) -> str:
    """For a target, it has that target's extensions too."""
    invariants = target.invariants if target else INVARIANTS
    rows = [f"| [`{name}`](#{name}) | {each.claim} |" for name, each in invariants.items()]
    features = target.features if target else (*FEATURES, builtin)
    sections = [line for each in invariants.values() for line in _section(each, features)]
    extensions = [feature for feature in target.features if feature.is_extension] if target else []
    sections += [line for feature in extensions for line in _extension(feature)]
    return "\n".join([HEAD, "| Invariant | Claim |", "|---|---|", *rows, *sections])


def _section(invariant: Invariant, features: Sequence[Feature]) -> Iterator[str]:
    claim, *paragraphs = (" ".join(text.split()) for text in invariant.doc.split("\n\n"))
    yield f"\n## {invariant.name}\n\n**{claim}**\n"
    for paragraph in paragraphs:
        if not paragraph.startswith("Broken by: "):
            yield paragraph.replace("Why: ", "Why it matters: ", 1) + "\n"
            continue
        if invariant.needs:
            yield f"It needs {in_words(invariant.needs)}.\n"
        *history, outcome = paragraph.removeprefix("Broken by: ").split("; ")
        yield "\n".join(
            ["A history that would break it:\n\n```", *history, f"# {outcome}", "```\n"]
        )
    for feature in features:
        clauses = [check for name, check in feature.clauses if name == invariant.name]
        if clauses:
            whose = "the built-in store" if feature is builtin else f"a store with {feature.name}"
            yield f"Of {whose}, it also claims:\n"
            yield from (f"- {' '.join(str(check.__doc__).split())}" for check in clauses)
            yield ""
    if mutants := [each for each in MUTANTS.values() if each.breaks == invariant.name]:
        yield "| Mutant | Fault | Source |\n|---|---|---|"
    for mutant in mutants:
        source = f"[report]({mutant.report})" if mutant.report else "synthetic"
        yield f"| `{mutant.name}` | {mutant.fault} | {source} |"


def _extension(feature: Feature) -> Iterator[str]:
    yield f"\n## Extension: {feature.name}\n\n| Method | Kind | Meaning |\n|---|---|---|"
    entries = [(each.name, each.parameters, "operation", each.kind) for each in feature.operations]
    reads = [(each.method, each.parameters, "read", each.answer) for each in feature.readings]
    for name, parameters, kind, stated in (*entries, *reads):
        meaning = " ".join(inspect.cleandoc(stated.__doc__ or "").split())
        yield f"| `{name}({', '.join(parameters)})` | {kind} | {meaning} |"
