"""A result as one self-contained page."""

from ..results import Result


def page(result: Result) -> str:
    raise NotImplementedError
