"""The suite inside a user's own pytest run. Imports wait until they are needed."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hypothesis.stateful import RuleBasedStateMachine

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
    call_timeout: float | None = None,
) -> None:
    """Search for violations, and fail with the shortest history of each.

    `target` is an adapter class, or a name as on the command line. Each finding is saved as a
    seed in `save`. Those whose seeds are in `known` do not fail. `seed=None` draws a new seed.
    """
    __tracebackhide__ = True
    from . import scratch
    from .reports import text
    from .search.check import check
    from .search.loading import load_target
    from .search.search import Options

    if examples is not None and examples < 0:
        raise ValueError(f"examples must be 1 or more, not {examples}")
    if call_timeout is not None and not call_timeout > 0:
        raise ValueError(f"call_timeout must be above 0, not {call_timeout}")
    options = Options(
        save=None if save is None else Path(save), known=() if known is None else (Path(known),)
    )
    result = check(load_target(target, call_timeout), seed, examples or None, options, machine)
    if scratch.interrupted.is_set():
        raise KeyboardInterrupt
    for path in result.fixed:
        warnings.warn(f"the known violation in {path} is fixed", stacklevel=2)
    for warning in (*result.warnings, *text.unchecked(result)):
        warnings.warn(warning, stacklevel=2)
    if result.exit_code:
        raise AssertionError(text.for_pytest(result))
    print(*text.summary(result), sep="\n")  # What was known, waived or not reached: see it by -rP.


def regressions(
    folder: Where, target: Adapter | None = None, *, call_timeout: float | None = None
) -> Callable[[Path], None]:
    """A pytest test for each seed in the folder, on `target` or else on the seed's own.

    Assign it to a name that begins with `test_`.
    """
    import pytest

    from .history import seeds
    from .reports.text import replayed
    from .run.replay import replay
    from .run.tally import Tally
    from .search.loading import load_seed, load_target, own_target
    from .targets.supervisor import Supervisor

    if Path(folder).exists():
        paths = list(seeds.find([Path(folder)]))
    else:
        warnings.warn(f"there is no folder {folder}, so no seed is replayed", stacklevel=2)
        paths = []

    @pytest.mark.parametrize("path", paths, ids=[path.stem for path in paths])
    def test_seed(path: Path) -> None:
        loaded = load_target(target or own_target(path), call_timeout)
        with Supervisor(loaded) as supervisor:
            done = replay(load_seed(path, loaded), supervisor, Tally())
        if done.violations:
            pytest.fail(replayed(path, loaded, done), pytrace=False)
        if done.obstacle:
            pytest.skip(done.obstacle)

    return test_seed


def state_machine(target: Adapter = "store") -> "type[RuleBasedStateMachine]":
    """The plain Hypothesis machine for a target: `TestChats = state_machine(Chats).TestCase`.

    Hypothesis's own settings, database and shrinker apply. It has no scenarios, faults or races.
    """
    from .reports.asserting import machine_as_test
    from .search.loading import load_target

    return machine_as_test(load_target(target))
