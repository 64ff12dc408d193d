"""The ways in which the suite stops with no verdict on the store."""


class CannotRun(Exception):
    """The suite could not do its job: a bad target, adapter, seed or option. Not a violation."""


class Interrupted(BaseException):
    """Ctrl-C, SIGTERM or SIGHUP has come, and what is under way is dropped."""
