"""A result as JUnit XML."""

from ..results import Result


def junit(result: Result) -> str:
    raise NotImplementedError
