"""Plays aimed scenarios.

A scenario is a short run of plain operations that brings about what chance alone rarely would. It
states a general idea, and never one fault: it chooses among all the ways that the target has to
do each part of its job. It is a generator, so it sees the state as its operations have left it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random
from typing import TypeVar

from attrs import evolve, field, frozen
from hypothesis import strategies as st

from sessionspec.model.lifecycle import Create, Recreate
from sessionspec.model.operations import Birth, OnChat, Op, adds_messages

from ..features import strategies
from ..features.feature import Operation
from ..run.options import RunOptions
from ..targets.target import Target
from .generation import VARIETIES, Generator, Harness, setups

T = TypeVar("T")
Ops = Iterator[Op]

MANY_CHATS = 6  # Every living chat makes the reads dearer.


@frozen
class Scenario:
    play: Callable[["Aimed"], Iterable[Op]]
    source: str  # The part of a search that it belongs to.
    needs: tuple[str, ...] = ()
    title: str = ""  # Of one that a result accounts for: a case, or one of the opening pass.
    about: tuple[str, ...] = ()  # A case counts as covered if these operations were played.
    options: RunOptions = field(factory=RunOptions)  # What it needs of its history.
    varieties: tuple[str, ...] = VARIETIES  # Those that its history may use.
    # Its fault or race can happen only once to a store, and is replayed at so many other points.
    other_points: int = 0
    turn: int = 0  # How often it has come round before.


def scenario(
    into: list[Scenario], source: str, *needs: str, weight: int = 1
) -> Callable[[Callable[["Aimed"], Ops]], Callable[["Aimed"], Ops]]:
    def register(play: Callable[[Aimed], Ops]) -> Callable[[Aimed], Ops]:
        into.extend([Scenario(play, source, needs)] * weight)
        return play

    return register


class Aimed(Generator):
    """Values come from strategies. Which operation comes next is a weighted choice, which
    Hypothesis has no means to make, and so comes from a `Random` that it seeds."""

    def __init__(self, harness: Harness) -> None:
        self.harness, self.target = harness, harness.target

    def begin(self, data: st.DataObject, first: Scenario) -> None:
        """Start a history, as its first scenario needs it."""
        self.data, setup = data, data.draw(setups)
        uses = {name: setup.uses[name] and name in first.varieties for name in VARIETIES}
        self.prepare(evolve(setup, uses=uses))
        self.random = Random(setup.seed)
        is_plain = first.varieties != VARIETIES
        self._look_rate = 0 if is_plain else self.pick([0, 0, 0, 0.02, 0.1])
        has_second = self.can("connections") and self.uses("second")
        self._via_rate = self.pick([0.2, 0.5]) if has_second else 0
        self.dead_rate = self.pick([0, 0.05, 0.25])
        self._breadth = 1 if is_plain else self.pick([0.5, 0.8, 1, 1])
        self._mix: dict[str, bool] = {"set_clock": self.uses("clock")}
        can_trace = self.can("disk-errors") or self.can("disconnect")
        options = evolve(first.options, is_traced=first.options.is_traced and can_trace)
        self.run = self.harness.begin(setup.options_for(self.target, options))

    def play_scenario(self, scenario: Scenario) -> None:
        """It meets whatever those before it have left."""
        self.turn = scenario.turn
        for op in scenario.play(self):
            self.via = 1 if self.chance(self._via_rate) else 0
            self.play(evolve(op, look=True) if self.chance(self._look_rate) else op)
            if self.run.is_over:
                return
            self.harness.after_step(self.run)

    @property
    def is_traced(self) -> bool:
        return self.run.driver.options.is_traced

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def in_turn(self, choices: Sequence[T]) -> T:
        """Each time that a scenario comes round, it gets the next of these."""
        return choices[self.turn % len(choices)]

    def shuffled(self, choices: Sequence[T]) -> list[T]:
        return self.random.sample(choices, len(choices))

    def some_of(self, choices: Sequence[T]) -> list[T]:
        """One or more, in any order, and half the time all."""
        count = self.pick([len(choices), self.random.randint(1, len(choices) or 1)])
        return self.shuffled(choices)[:count]

    def value(self, strategy: st.SearchStrategy[T]) -> T:
        return self.data.draw(strategy)

    def op(self, name: str, chat: str = "") -> Op:
        """With no chat to draw it for, a create."""
        if self.target.operations[name].needs_a_chat and not self.state.knows(chat):
            return self.create()
        return self.draw(self.data, name, chat)

    def create(self, plain: bool = False) -> Create:
        chat = self.new_name()
        chat_id = None if plain or self.chance(0.6) else self.value(strategies.ids)
        if self.can("create_for") and self.uses("owners") and self.chance(0.8):
            return Create(chat, id=chat_id, owner=self.pick(["alice", "bruno"]))
        is_private = self.can("create_private") and self.chance(0.6)
        return Create(chat, "clinic" if is_private else None, id=chat_id)

    def in_mix(self, name: str) -> bool:
        if name not in self._mix:
            self._mix[name] = self.chance(self._breadth)
        return self._mix[name]

    def operations(self, fits: Callable[[Operation], object] = lambda _: True) -> list[str]:
        """Those of the target's that fit, and that this history uses. Or else a plain write."""
        has_room = len(self.state.chats) <= MANY_CHATS
        return [
            each.name
            for each in self.target.offered
            if fits(each)
            and not (each.calling.excludes_others and self.can("append"))  # It has scenarios.
            and self.in_mix(each.name)
            and (has_room or not issubclass(each.kind, Birth))
        ] or ["append" if self.can("append") else "send"]

    def living(self) -> list[str]:
        return list(self.state.chats)

    def living_chat(self) -> str:
        """Most often the chat used last, so that one chat comes to hold several things."""
        if self.focus not in self.state.chats or self.chance(0.3):
            self.focus = self.pick(self.living() or [""])
        return self.focus

    def any_chat(self) -> str:
        dead = list(self.state.dead)[-3:] if self.chance(self.dead_rate) else []
        return self.pick(dead) if dead else self.living_chat()


def uses_a_handle(operation: Operation) -> bool:
    """And leaves its chat alive."""
    ends_chat = issubclass(operation.kind, OnChat) and operation.kind.ends_chat
    return operation.needs_a_chat and not ends_chat and operation.kind is not Recreate


def gives_something(operation: Operation) -> bool:
    """Whether it leaves a chat with something to lose, or to pass on."""
    kind = operation.kind
    is_write = issubclass(kind, OnChat) and kind.when_late in ("message", "usage", "write")
    return (is_write and uses_a_handle(operation)) or operation.name in ("declassify", "spawn")


def writers(target: Target) -> list[str]:
    """The operations that add to what a chat has said."""
    return [each.name for each in target.offered if adds_messages(each.kind)]


def other_writes(target: Target) -> list[str]:
    """The operations that give a chat anything else."""
    gifts = (each for each in target.offered if gives_something(each))
    names = [each.name for each in gifts if not issubclass(each.kind, Birth)]
    return [name for name in names if name not in writers(target)]


def removals(target: Target) -> list[str]:
    """The operations that take something from a chat, and leave it alive."""
    return [
        each.name
        for each in target.offered
        if issubclass(each.kind, OnChat) and each.kind.when_late == "removal"
        if uses_a_handle(each)
    ]
