"""Three small machines, one for each headline claim."""

from random import Random

from attrs import evolve
from hypothesis.stateful import rule

from sessionspec.model import operations as ops

from . import moves, singles
from .base import DICE, SessionMachine


class Identity(SessionMachine):
    """Is an id ever minted twice? See monotone-ids."""

    PACE = 5

    @rule(dice=DICE)
    def start_chats(self, dice: Random) -> None:
        births = [singles.create, singles.create, singles.spawn, singles.fork]
        self.play(dice, lambda s: (s.pick(births)(s, s.any_chat()) for _ in range(3)))

    @rule(dice=DICE)
    def delete_the_newest(self, dice: Random) -> None:
        self.play(dice, lambda s: map(ops.Delete, s.living()[-s.pick([1, 3]) :]))

    @rule(dice=DICE)
    def reset_or_reopen(self, dice: Random) -> None:
        self.play(dice, lambda s: [s.pick([ops.Reset(), ops.Reopen(), ops.ForgetIds()])])

    @rule(dice=DICE)
    def move_the_clock(self, dice: Random) -> None:
        self.play(dice, moves.clock)

    @rule(dice=DICE)
    def share_the_file(self, dice: Random) -> None:
        self.play(dice, moves.share_with_older_build)


class Inheritance(SessionMachine):
    """When an id comes back all the same, does anything come with it? See no-inheritance."""

    PACE = 5

    @rule(dice=DICE)
    def furnish_a_chat(self, dice: Random) -> None:
        self.play(dice, lambda s: moves.furnish(s, s.live_chat()))

    @rule(dice=DICE)
    def kill_a_chat(self, dice: Random) -> None:
        self.play(dice, lambda s: moves.kill(s, s.live_chat()))

    @rule(dice=DICE)
    def use_a_dead_handle(self, dice: Random) -> None:
        self.play(dice, lambda s: moves.use_dead_handle(s, s.pick(s.dead()[-2:] or [""])))

    @rule(dice=DICE)
    def bring_an_id_back(self, dice: Random) -> None:
        self.play(dice, lambda s: moves.bring_back(s, s.pick(s.dead()[-2:] or [""])))

    @rule(dice=DICE)
    def all_of_those_in_turn(self, dice: Random) -> None:
        self.play(dice, moves.id_returns)


class Usage(SessionMachine):
    """Do token totals drift? See usage-sums-agree and usage-is-conserved."""

    PACE = 5

    @rule(dice=DICE)
    def take_turns(self, dice: Random) -> None:
        turn = [singles.append, singles.record_usage, singles.record_usage]
        self.play(dice, lambda s: (single(s, s.any_chat()) for single in turn))

    @rule(dice=DICE)
    def change_the_transcript(self, dice: Random) -> None:
        changes = [singles.rewind, singles.rewrite, singles.fork]
        self.play(dice, lambda s: [evolve(s.pick(changes)(s, s.live_chat()), look=s.chance(0.5))])

    @rule(dice=DICE)
    def replace_a_chat(self, dice: Random) -> None:
        self.play(dice, lambda s: moves.kill(s, s.live_chat()))
        self.play(dice, lambda s: moves.bring_back(s, s.pick(s.dead()[-1:] or [""])))

    @rule(dice=DICE)
    def move_the_clock(self, dice: Random) -> None:
        self.play(dice, moves.clock)
