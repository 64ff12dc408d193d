"""The machine whose races are between real processes, some ended by a real SIGKILL."""

from random import Random

from hypothesis.stateful import rule

from sessionspec.model import operations as ops

from . import moves, singles
from .base import DICE, SessionMachine
from .scene import Scene

WORK = (singles.append, singles.append, singles.grant, singles.record_usage, singles.checkpoint)


def workload(s: Scene, length: int) -> tuple[ops.Op, ...]:
    """Writes to the chats that all lanes share, and to chats of the lane's own."""
    chats, lane = s.living()[-2:], list[ops.Op]()
    for _ in range(length):
        if not chats or s.chance(0.2):
            chats.append(s.new_name())
            lane.append(ops.Create(chats[-1]))
        elif s.chance(0.15):
            lane.append(ops.Delete(chats.pop(s.dice.randrange(len(chats)))))
        else:
            lane.append(s.pick(WORK)(s, s.pick(chats)))
    return tuple(lane)


def crowded(s: Scene) -> moves.Ops:
    yield ops.Race(tuple(workload(s, 4) for _ in range(s.pick([2, 3, 4]))), "processes")


def killed(s: Scene) -> moves.Ops:
    yield ops.Race((workload(s, 40),), "processes", kill_after=s.dice.randint(1, 12))


class Processes(SessionMachine):
    def opening(self, scene: Scene) -> moves.Ops:
        """The processes race for the first open, or for the upgrade."""
        if scene.chance(0.5):
            yield from moves.older_build(scene)
        yield from crowded(scene)

    @rule(dice=DICE)
    def kill_or_crowd(self, dice: Random) -> None:
        self.play(dice, dice.choice([killed, killed, killed, crowded]))
