"""Many processes at work on one folder, and real kills. Only a long search has time for them."""

from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.operations import Op
from sessionspec.model.races import Race

from ..aimed import Aimed, Ops, Scenario, scenario

SCENARIOS: list[Scenario] = []

WORK = ("append", "append", "grant", "record_usage", "checkpoint")


def _workload(s: Aimed, length: int) -> tuple[Op, ...]:
    """Writes to the chats that all lanes share, and chats that come and go."""
    shared, lane = s.living()[-2:], list[Op]()
    while len(lane) < length:
        if not shared or s.chance(0.2):
            lane += [birth := Create(s.new_name()), Delete(birth.chat)][
                : s.pick([1, 2]) if s.can("delete") else 1
            ]
        else:
            lane.append(s.op(s.pick([name for name in WORK if s.can(name)]), s.pick(shared)))
    return tuple(lane)


@scenario(SCENARIOS, "processes", "processes")
def many_processes_create_chats(s: Aimed) -> Ops:
    lanes = (tuple(Create(s.new_name()) for _ in range(3)) for _ in range(s.pick([4, 8])))
    yield Race(tuple(lanes), "processes")


@scenario(SCENARIOS, "processes", "processes")
def processes_share_chats_and_are_killed(s: Aimed) -> Ops:
    """The first race is for the first open too."""
    yield Race(tuple(_workload(s, 1) for _ in range(s.pick([2, 3, 4]))), "processes")
    yield Race(tuple(_workload(s, 3) for _ in range(s.pick([2, 3]))), "processes")
    for _ in range(3 if s.can("chats", "lookup") else 0):
        yield Race((_workload(s, 30),), "processes", kill_after=s.random.randint(1, 12))
