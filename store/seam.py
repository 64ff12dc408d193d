"""The one way for a test to make an id come back. Production code must not import this."""

from . import checks
from .store import Store
from .values import Handle


def forget_minted_ids_for_test(
    store: Store, *, create: str | None = None, owner: str | None = None
) -> Handle | None:
    """Drop the high-water marks, leaving what a build without them would leave.

    That cannot bring back an id below a surviving one. With `create`, the marks stay and a chat
    is made for `owner` under that free id instead, as in a database edited by hand.
    """
    if owner is not None:
        checks.text("the owner", owner)
    with store._writing():
        store._run("REPLACE INTO chores VALUES ('survey', NULL)")
        if create is not None:
            return store._insert(create, None, owner)
        store._run("DELETE FROM marks")
        return None
