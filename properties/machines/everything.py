"""The machine that has every operation."""

from collections.abc import Iterable
from random import Random

from hypothesis.stateful import rule

from sessionspec.model import operations as ops

from . import hazards, moves
from .base import DICE, Move, SessionMachine
from .scene import Scene


class Everything(SessionMachine):
    def opening(self, scene: Scene) -> Iterable[ops.Op]:
        """Perhaps a file that only the older build has touched, and then a first life."""
        if scene.can("world") and scene.chance(0.3):
            yield from hazards.first_open(scene)
        yield from moves.id_returns(scene)

    def offer(self, dice: Random, capability: str, move: Move) -> None:
        """Where the target lacks what a move needs, the step goes to plainer work."""
        plainer = dice.choice([moves.use, moves.id_returns])
        self.play(dice, move if capability in self.conductor.target.capabilities else plainer)

    @rule(dice=DICE)
    def begin_a_chat(self, dice: Random) -> None:
        self.play(dice, moves.begin)
        self.play(dice, moves.use)

    @rule(dice=DICE)
    def use_chats(self, dice: Random) -> None:
        self.play(dice, moves.use)

    @rule(dice=DICE)
    def bring_an_id_back(self, dice: Random) -> None:
        self.play(dice, moves.id_returns)

    @rule(dice=DICE)
    def change_text(self, dice: Random) -> None:
        self.offer(dice, *dice.choice([("rewrite", moves.compact), ("purge", moves.erase)]))

    @rule(dice=DICE)
    def shake_the_store(self, dice: Random) -> None:
        self.offer(dice, "close", dice.choice([moves.upheaval, moves.id_returns]))

    @rule(dice=DICE)
    def let_an_older_build_in(self, dice: Random) -> None:
        self.offer(dice, "world", dice.choice([moves.share_with_older_build] * 2 + [hazards.first_open]))

    @rule(dice=DICE)
    def strike(self, dice: Random) -> None:
        self.offer(dice, "faults", hazards.fault)

    @rule(dice=DICE)
    def race(self, dice: Random) -> None:
        self.offer(dice, "threads", hazards.race)
