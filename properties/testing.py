"""The suite inside a user's own pytest run.

Imports wait until they are needed, so that replaying seeds never loads Hypothesis.
"""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

Adapter = str | Callable[..., Any]
Where = str | os.PathLike[str]


def verify(
    target: Adapter = "store",
    *,
    seed: int | None = 0,
    examples: int | None = None,
    save: Where | None = "tests/regressions",
    known: Where | None = None,
    machine: str | None = None,
) -> None:
    """Search for violations, and fail with the shortest history of each.

    `target` is an adapter class, or a name as on the command line. Each violation is saved as a
    seed in `save`. Those whose seeds are in `known` do not fail. `seed=None` draws a new seed.
    """
    __tracebackhide__ = True
    from . import scratch
    from .check import check
    from .loading import load_target
    from .reports.text import failures

    result = check(
        load_target(target),
        seed=seed,
        examples=examples,
        save=None if save is None else Path(save),
        known=[] if known is None else [Path(known)],
        machine=machine,
    )
    if scratch.interrupted.is_set():
        raise KeyboardInterrupt
    for path in result.fixed:
        warnings.warn(f"the known violation in {path} is fixed", stacklevel=2)
    if result.exit_code:
        raise AssertionError(
            "\n".join([f"seed {result.seed}\n", *failures(result), *result.problems])
        )


def regressions(folder: Where, target: Adapter | None = None) -> Callable[[Path], None]:
    """A pytest test for each seed in the folder, on `target` or else on the seed's own.

    Assign it to a name that begins with `test_`.
    """
    import pytest

    from . import seeds
    from .loading import load_target
    from .replay import own_target, replay
    from .reports.text import replayed
    from .results import Tally

    paths = list(seeds.find([Path(folder)])) if Path(folder).exists() else []

    @pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])
    def test_seed(path: Path) -> None:
        seed = seeds.load(path)
        loaded = load_target(target or own_target(path, seed))
        done = replay(seed, loaded, Tally())
        if done.violations:
            pytest.fail(replayed(path, loaded.name, done), pytrace=False)
        if done.obstacle:
            pytest.skip(done.obstacle)

    return test_seed
