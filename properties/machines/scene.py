"""What a move draws from: the model's state, and this history's own mix of choices."""

from collections.abc import Sequence
from random import Random
from string import ascii_lowercase
from typing import Literal, TypeVar

from sessionspec.model.state import State
from sessionspec.model.text import planted_word

from ..runner import Run

T = TypeVar("T")


def nth_name(n: int) -> str:
    """a to z, then a1 to z1, and so on."""
    return ascii_lowercase[n % 26] + (str(n // 26) if n >= 26 else "")


class Scene:
    def __init__(self, run: Run, dice: Random) -> None:
        self.run, self.target, self.policy = run, run.target, run.target.policy
        self._names = self._words = self._rolls = 0
        self._focus = ""
        self._salt = dice.getrandbits(32)
        self.roll(dice)
        # Reads warm caches and refresh handles, so some histories hardly look at all.
        self._look_rate = self.pick([0, 0, 0, 0.02, 0.02, 0.1])
        self._via_rate = self.pick([0, 0.2, 0.5]) if self.can("connections") else 0
        self.dead_rate = self.pick([0, 0.05, 0.25])
        self.odd_rate = self.pick([0, 0.2, 0.6])
        self._breadth = self.pick([0.5, 0.8, 1, 1])
        self._mix: dict[str, bool] = {}

    def roll(self, dice: Random) -> None:
        """Hypothesis likes to repeat a draw. The count keeps the repeats from playing alike."""
        self._rolls += 1
        self.dice = dice
        dice.seed(dice.getrandbits(64) + self._salt * self._rolls)

    @property
    def state(self) -> State:
        return self.run.state

    def chance(self, probability: float) -> bool:
        return self.dice.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.dice.choice(choices)

    def some_of(self, choices: Sequence[T]) -> list[T]:
        """One or more, in any order, and half the time all."""
        return self.dice.sample(
            choices, self.pick([len(choices), self.dice.randint(1, len(choices))])
        )

    def can(self, capability: str) -> bool:
        return capability in self.target.capabilities

    def in_mix(self, kind: str) -> bool:
        """Leaving some kinds out of a history lets the rest go deeper, and past shallow bugs."""
        if kind not in self._mix:
            self._mix[kind] = self.chance(self._breadth)
        return self._mix[kind]

    def via(self) -> Literal[0, 1]:
        return 1 if self.chance(self._via_rate) else 0

    def looks(self) -> bool:
        return self.chance(self._look_rate)

    def new_name(self) -> str:
        self._focus = nth_name(self._names)
        self._names += 1
        return self._focus

    def new_word(self) -> str:
        self._words += 1
        return planted_word(f"{self._salt} {self._words}")

    def living(self) -> list[str]:
        return list(self.state.db.chats)

    def dead(self) -> list[str]:
        return [name for name in self.state.ids if name not in self.state.db.chats]

    def live_chat(self) -> str:
        """Most often the chat used last, so that one chat comes to hold several things."""
        if self._focus not in self.state.db.chats or self.chance(0.3):
            self._focus = self.pick(self.living() or [""])
        return self._focus

    def any_chat(self) -> str:
        dead = self.dead() if self.chance(self.dead_rate) else []
        return self.pick(dead[-3:]) if dead else self.live_chat()
