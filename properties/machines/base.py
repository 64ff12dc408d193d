"""What every machine shares: a run, a scene to draw from, and a last look."""

from collections.abc import Callable, Iterable
from random import Random
from typing import Protocol

from attrs import evolve
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize

from sessionspec.model import operations as ops

from ..runner import Run
from ..target import Target
from .scene import Scene

# One draw per rule. Its arguments, however many or bulky, all derive from that.
DICE = st.randoms(use_true_random=True)

Move = Callable[[Scene], Iterable[ops.Op]]


class Conductor(Protocol):
    """The search that a machine works for."""

    target: Target

    @property
    def salt(self) -> int:
        """Hypothesis opens many examples with the same draws. This count makes them differ."""

    def begin(self, journal: str) -> Run: ...
    def apply(self, run: Run, op: ops.Op, final: bool = False) -> None: ...
    def end(self, run: Run) -> None: ...


class SessionMachine(RuleBasedStateMachine):
    PACE = 1  # A machine whose rules are small gets this many times the steps.

    def __init__(self, conductor: Conductor) -> None:
        super().__init__()
        self.conductor = conductor
        self.run: Run | None = None

    @initialize(dice=DICE)
    def begin(self, dice: Random) -> None:
        dice.seed(dice.getrandbits(64) + self.conductor.salt)
        self.run = self.conductor.begin(dice.choice(self.conductor.target.journals))
        self.scene = Scene(self.run, dice)
        self.play(dice, self.opening)

    def opening(self, scene: Scene) -> Iterable[ops.Op]:
        return [ops.Create(scene.new_name())]

    def play(self, dice: Random, move: Move) -> None:
        """Apply those of the move's operations that mean something on this target just now."""
        assert self.run
        if not self.run.over:
            self.scene.roll(dice)
            for op in move(self.scene):
                op = evolve(op, via=self.scene.via(), look=op.look or self.scene.looks())
                if self.run.allows(op):
                    self.conductor.apply(self.run, op)
            if self.run.state.db.schema == 1:  # Nothing else can go on until the upgrade.
                self.play(dice, lambda _: [ops.Reopen()])

    def teardown(self) -> None:
        if self.run:
            with self.run:
                last = ops.Create(self.scene.new_name())
                if self.run.allows(last):
                    self.conductor.apply(self.run, last, final=True)
            self.conductor.end(self.run)
