"""The machine that has every operation."""

from collections.abc import Iterable
from random import Random

from hypothesis.stateful import rule

from sessionspec.model import operations as ops

from . import bulk, hazards, moves
from .base import DICE, Move, SessionMachine
from .scene import Scene

# Each move, and the capability without which it has no point.
NEEDS: dict[Move, str] = {
    moves.use: "append",
    moves.dwell: "append",
    moves.recall: "search",
    moves.walk_the_limits: "bad_input",
    moves.id_returns: "delete",
    moves.lookalike: "delete",
    moves.compact: "rewrite",
    moves.erase: "purge",
    moves.upheaval: "close",
    moves.turn_back: "world",
    moves.share_with_older_build: "world",
    hazards.first_open: "world",
    hazards.fault: "faults",
    hazards.contention: "faults",
    hazards.steered_races: "world",
}
OPENINGS = (moves.use, moves.id_returns, moves.compact, hazards.fault, hazards.steered_races)
EXTRAS = (moves.dwell, moves.recall, moves.walk_the_limits, moves.lookalike, hazards.contention)
BULK_EVERY = 4  # Histories. The bulky moves take turns, so a short search has each of them.


class Everything(SessionMachine):
    def opening(self, scene: Scene) -> Iterable[ops.Op]:
        """Hypothesis dwells on the same few rules for a while. The opening is spread evenly."""
        if scene.can("world") and scene.chance(0.5):
            yield from hazards.first_open(scene)
        if scene.chance(0.5):
            yield from self.feasible(scene.dice, scene.pick(EXTRAS))(scene)
        turn, rest = divmod(self.conductor.salt or scene.dice.getrandbits(32), BULK_EVERY)
        if rest == BULK_EVERY - 1:
            yield from bulk.MOVES[turn % len(bulk.MOVES)](scene)
        for move in scene.dice.sample([*OPENINGS, moves.id_returns], 3):
            yield from self.feasible(scene.dice, move)(scene)

    def teardown(self) -> None:
        try:
            if self.run and self.scene.can("threads"):
                if self.scene.chance(0.1 if self.scene.can("world") else 0.8):
                    self.play(self.scene.dice, hazards.free_races)
        finally:
            super().teardown()

    def feasible(self, dice: Random, move: Move) -> Move:
        """Where the target lacks what a move needs, the step goes to plainer work."""
        is_feasible = NEEDS[move] in self.conductor.target.capabilities
        return move if is_feasible else dice.choice([moves.use, moves.id_returns])

    def one_of(self, dice: Random, *choices: Move) -> None:
        self.play(dice, lambda scene: self.feasible(dice, scene.pick(choices))(scene))

    @rule(dice=DICE)
    def bring_an_id_back(self, dice: Random) -> None:
        self.one_of(dice, *[moves.id_returns] * 4, moves.lookalike)

    @rule(dice=DICE)
    def use_chats(self, dice: Random) -> None:
        self.play(dice, moves.begin)
        self.one_of(dice, moves.use, moves.dwell, moves.dwell)

    @rule(dice=DICE)
    def change_text(self, dice: Random) -> None:
        self.one_of(dice, moves.recall, moves.erase, moves.erase)

    @rule(dice=DICE)
    def shake_the_store(self, dice: Random) -> None:
        self.one_of(dice, moves.upheaval, moves.turn_back, hazards.contention)

    @rule(dice=DICE)
    def let_an_older_build_in(self, dice: Random) -> None:
        self.one_of(dice, moves.share_with_older_build, hazards.first_open)

    @rule(dice=DICE)
    def strike_or_race(self, dice: Random) -> None:
        self.one_of(dice, hazards.fault, hazards.steered_races)
