"""A result as one self-contained page."""

from pathlib import Path

from ..history.text import printable
from ..search.results import Result
from . import text
from .timeline import timeline

TEMPLATE = Path(__file__).with_name("page.html.jinja")


def page(result: Result) -> str:
    import jinja2  # Slow to load, and most commands write no report.

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commas"] = "{:,}".format
    return environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        result=result,
        verdict=text.verdict(result),
        invariants=result.target.invariants,
        timeline=timeline,
        text=text,
    )


def _as_text(value: object) -> object:
    """Spell out NUL, lone surrogates and the like. Autoescaping then sees to any markup."""
    return value if hasattr(value, "__html__") else printable(str(value))
