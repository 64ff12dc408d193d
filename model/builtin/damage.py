"""A database that was damaged, or edited by hand."""

from typing import Literal

from attrs import frozen

from ..operations import Op


@frozen
class OpenDamaged(Op):
    """A copy of the store is opened, read and reset, with `junk` for all its text but its keys.

    There are no checksums, so any answer is allowed. But any error must be the store's own, and
    nothing outside the copy's folder may change.
    """

    junk: Literal["path", "bytes"]
