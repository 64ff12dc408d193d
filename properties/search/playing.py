"""Plays the histories of one job, and reports what they did."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

import hypothesis
from attrs import define, evolve, field
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption
from hypothesis.stateful import run_state_machine_as_test

from sessionspec.model.operations import Op, parts

from .. import scratch
from ..history.edits import freed, has_in_order
from ..history.violation import Violation
from ..machines.aimed import Aimed, Scenario
from ..machines.generation import only_generating, with_data
from ..machines.machine import machine_for
from ..machines.schedule import Plan
from ..run.options import RunOptions
from ..run.replay import at_other_points, play
from ..run.runner import Run
from ..run.tally import Tally
from ..targets.supervisor import Supervisor
from .findings import Counterexample
from .triage import Terms, sift

MAX_HANGS = 3  # Of one operation. After that a worker leaves it out, to get on with the rest.
MAX_HUNG_READS = 10
PLAIN_STEPS = 50
MAX_ATTEMPTS = 3  # At a history of the plain machine that has more than one step.
EXAMPLES = 3  # That Hypothesis is asked for. It is halted after the second.


@define
class Report:
    tally: Tally = field(factory=Tally)
    failures: list[Counterexample] = field(factory=list)  # Those that are not known are unshrunk.
    warnings: dict[str, str] = field(factory=dict)


class Halt(BaseException):
    """Leaves Hypothesis at once. It may carry an error of ours, which Hypothesis would explore."""


class Player:
    """The harness of a search. It never shows Hypothesis a failure."""

    def __init__(self, supervisor: Supervisor, terms: Terms) -> None:
        self.supervisor, self.target, self.terms = supervisor, supervisor.target, terms
        self.report = Report(warnings=supervisor.warnings)

    @property
    def must_stop(self) -> bool:
        hangs = self.supervisor.hangs
        is_stuck = hangs["observe"] + hangs["open"] > MAX_HUNG_READS
        return is_stuck or time.monotonic() > self.terms.end_of_play

    def take(self, run: Run) -> None:
        self.report.tally.count(run)
        self.report.failures += sift(self.supervisor, run, self.terms)

    def one_history(self, generate: Callable[[], object]) -> None:
        """Hypothesis opens with its simplest example, whatever the seed. The next is played."""
        self._is_simplest = True
        try:
            generate()
        except Halt as halt:
            if halt.args:
                raise halt.args[0] from None

    def begin(self, options: RunOptions) -> Run:
        if self._is_simplest:
            self._is_simplest = False
            hypothesis.reject()
        self.run = Run(self.supervisor, options)
        return self.run

    def may_try(self, op: Op) -> bool:
        return all(self.supervisor.hangs[part.name] < MAX_HANGS for part in parts(op))

    def fail(self, violation: Violation) -> None:
        """The history goes on if it can, and its failures are taken when it ends."""

    def after_step(self, run: Run) -> None:
        if run.is_over or self.must_stop:
            hypothesis.reject()

    def end(self, run: Run) -> None:
        cause = sys.exception()
        try:
            with suppress(scratch.Interrupted), run:
                if isinstance(cause, scratch.Interrupted | Exception):
                    with suppress(UnsatisfiedAssumption):
                        raise cause
                run.finish()
            self.take(run)
        except Exception as error:
            raise Halt(error) from None
        raise Halt

    def play_the_machine(self, plan: Plan) -> None:
        """Hypothesis leaves out rules at random, and may leave none that can follow the first."""
        settings = only_generating(EXAMPLES, PLAIN_STEPS * plan.length)
        for attempt in range(1, MAX_ATTEMPTS + 1):
            machine = hypothesis.seed(f"{plan.seed} {attempt}")(machine_for(self))
            self.one_history(partial(run_state_machine_as_test, machine, settings=settings))
            if self.must_stop or self.report.failures or self.report.tally.steps > attempt:
                return

    def play_scenarios(self, plan: Plan) -> None:
        """When a failure ends the history, those that are left go on in a fresh store."""
        aimed, pending = Aimed(self), deque(plan.scenarios)

        def play_some(data: st.DataObject) -> None:
            aimed.begin(data, pending[0])
            try:
                while pending and not aimed.run.is_over and self._play_next(aimed, pending):
                    pass
            finally:
                self.end(aimed.run)

        while pending and not (self.must_stop or scratch.interrupted.is_set()):
            seed = f"{plan.seed} {len(pending)}"
            self.one_history(partial(with_data, aimed, play_some, seed, EXAMPLES))
        if (most := plan.scenarios[0].other_points) and not self.must_stop:
            self._try_other_points(self.run, most)

    def _play_next(self, aimed: Aimed, pending: deque[Scenario]) -> bool:
        """False if an earlier failure kept a case from being played, which so stays pending."""
        run, scenario = aimed.run, pending.popleft()
        start, had_failed = len(run.steps), bool(run.violations)
        aimed.play_scenario(scenario)
        if scenario.about:
            is_played = has_in_order(run.trace[start:], scenario.about)
            if had_failed and not is_played:
                pending.appendleft(scenario)
                return False
            tally, case = self.report.tally, (scenario.source, scenario.title)
            tally.cases[case] += is_played
            tally.unplayable[case] += not (is_played or run.violations)
        return True

    def _try_other_points(self, first: Run, most: int) -> None:
        """At last a race is left to run freely, where each lane may meet the other at any point."""
        options = evolve(first.driver.options, config=first.driver.config, crashes_for_real=False)
        if first.violations:
            return
        free = tuple(map(freed, first.trace))
        others = at_other_points(self.supervisor, first, most)
        for trace in others if free == first.trace else chain(others, [free]):
            self.take(run := play(self.supervisor, trace, options))
            if run.violations or self.must_stop:
                return


def play_plan(supervisor: Supervisor, terms: Terms, plan: Plan) -> Report:
    player = Player(supervisor, terms)
    tally = player.report.tally
    with suppress(scratch.Interrupted):
        if plan.scenarios:
            player.play_scenarios(plan)
        elif not player.must_stop:
            player.play_the_machine(plan)
    if plan.source != "opening":
        tally.count_examples(plan.source, bool(tally.steps))
    elif not (player.must_stop or scratch.interrupted.is_set()):
        tally.opening[plan.scenarios[0].title] += 1
    return player.report


def play_given(
    supervisor: Supervisor,
    terms: Terms,
    source: str,
    histories: Iterable[tuple[Sequence[Op], str | None]],
) -> Report:
    """Each history comes with its config."""
    player = Player(supervisor, terms)
    with suppress(scratch.Interrupted):
        for trace, config in histories:
            if not player.must_stop and all(map(player.may_try, trace)):
                player.take(play(supervisor, trace, RunOptions(config=config)))
                player.report.tally.count_examples(source, 1)
    return player.report
