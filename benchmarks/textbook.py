"""The baseline for search speed: one plain rule per operation, a Bundle of chats, no aiming.

It has the suite's operations, arguments and invariants, and checks them after every step.
"""

from random import Random

from attrs import evolve
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, multiple, rule

from sessionspec.model import operations as ops
from sessionspec.properties.machines import limits, singles
from sessionspec.properties.machines.base import DICE, Conductor
from sessionspec.properties.machines.scene import Scene

STEPS = 50  # Hypothesis's default.
CHATS = Bundle("chats")


def plain(make):
    return lambda s, chat: make()


WRITES = [
    *(singles.create, singles.spawn, singles.fork, singles.delete, singles.append, singles.rewind),
    *(singles.rewrite, singles.checkpoint, singles.select, singles.grant, singles.revoke),
    *(singles.declassify, singles.record_usage, plain(ops.Reopen), plain(ops.Purge)),
    plain(ops.Reset),
]


def crash(s, chat):
    return ops.Crash(s.pick(WRITES)(s, chat), s.pick(["kill", "power-loss"]), s.dice.randrange(48))


def io_error(s, chat):
    kind = s.pick(["full-disk", "failed-write", "failed-sync"])
    return ops.IoError(s.pick(WRITES)(s, chat), kind, s.dice.randrange(48))


def race(s, chat):
    lanes = tuple((s.pick(WRITES[:-1])(s, chat),) for _ in range(2))
    return ops.Race(lanes, turns=(s.dice.randint(1, 4),))


WITHOUT_A_CHAT = [
    *map(plain, (ops.Reopen, ops.Purge, ops.Reset, ops.ForgetIds)),
    *map(plain, (ops.Backup, ops.Restore, ops.LoseDatabase)),
    singles.create,
    lambda s, _: limits.foreign_file(s),
    lambda s, _: ops.OldCreate(s.new_name(), singles.affiliation(s)),
    lambda s, _: ops.SetClock(s.state.clock + s.pick([1, -1, 86_400, -86_400])),
]
WITH_A_CHAT = [
    *WRITES[1:-3],
    *(singles.snapshot, singles.search, singles.bad_input, singles.old_write),
    *(crash, io_error, race),
    lambda s, chat: ops.Recreate(s.new_name(), chat),
    lambda _, chat: ops.OldDelete(chat),
]


class Textbook(RuleBasedStateMachine):
    PACE = 1

    def __init__(self, conductor: Conductor) -> None:
        super().__init__()
        self.conductor, self.run = conductor, None

    @initialize(dice=DICE)
    def begin(self, dice: Random) -> None:
        self.run = self.conductor.begin(dice.choice(self.conductor.target.journals))
        self.scene = Scene(self.run, dice)
        self.scene.odd_rate = 0.3

    def perform(self, draw, dice: Random, chat: str = ""):
        self.scene.roll(dice)
        op = evolve(draw(self.scene, chat), via=dice.choice([0, 1]), look=True)
        if self.run.allows(op):
            self.conductor.apply(self.run, op, final=True)
        is_born = isinstance(op, ops.Birth) and op.chat in self.run.state.ids
        return op.chat if is_born else multiple()

    def teardown(self) -> None:
        if self.run:
            self.run.__exit__()


def add_rule(name: str, draw, **bundles: Bundle) -> None:
    def method(self, dice, chat=""):
        return self.perform(draw, dice, chat)

    method.__name__ = name
    setattr(Textbook, name, rule(target=CHATS, dice=DICE, **bundles)(method))


for number, draw in enumerate(WITHOUT_A_CHAT):
    add_rule(f"without_a_chat_{number}", draw)
for number, draw in enumerate(WITH_A_CHAT):
    add_rule(f"with_a_chat_{number}", draw, chat=CHATS)
