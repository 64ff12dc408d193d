"""The files that `init` writes. Whatever the user gave is quoted for the file's language."""

import json
from collections.abc import Sequence

from attrs import frozen

from ..adapters import SHIPPED

CANARY = "mutant:reuse-newest-id"


@frozen
class Search:
    """One job of the matrix."""

    name: str
    target: str
    seeds: str
    known: str

    @property
    def extra(self) -> str:
        return self.target if self.target in SHIPPED else ""


def workflow(
    searches: Sequence[Search], source: str | None, minutes: int, python: str, setup: Sequence[str]
) -> str:
    """`source` is where pip gets sessionspec, and `setup` the commands that install the store."""
    return render(
        "workflow.yml",
        searches=searches,
        source=source,
        minutes=minutes,
        python=python,
        setup=setup,
        canary=CANARY,
    )


def render(file: str, **values: object) -> str:
    # GitHub's expressions have Jinja's usual brackets.
    import jinja2  # Slow to load, and only `init` needs it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"yaml": _yaml_string, "python": _quoted}
    return environment.get_template(f"{file}.jinja").render(values)


def _quoted(text: str) -> str:
    """For printable text, a JSON string means the same in Python and in YAML."""
    return json.dumps(text, ensure_ascii=False)


def _yaml_string(text: str) -> str:
    """GitHub evaluates `${{` even between quotes, so it becomes an expression for itself."""
    return _quoted(text.replace("${{", "${{ '${{' }}"))
