"""How one history is played."""

from attrs import frozen


@frozen(kw_only=True)
class RunOptions:
    config: str | None = None  # None is the target's first.
    is_traced: bool = False  # The store's system calls wait for us, so that a fault can strike one.
    starts_on_old_build: bool = False
    crashes_for_real: bool = False  # A crash ends the process, and does not only roll files back.
    needs_a_fresh_store: bool = False  # And so no server that an earlier history has used.
    reads_singly: bool = False  # So that a death or a hang is put down to the right read.
    expects_a_hang: bool = False  # And so waits less for one.
    # A look reads only what the latest operations bear on, unless some of that is wrong.
    looks_lightly: bool = False
    # If there are any, no other feature is read, and nothing through a second connection.
    only_features: frozenset[str] = frozenset()
