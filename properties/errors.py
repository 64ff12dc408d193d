"""The one error of the suite itself."""


class CannotRun(Exception):
    """The suite could not do its job: a bad target, adapter, seed or option. Not a violation."""
