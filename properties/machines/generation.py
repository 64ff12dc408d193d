"""What the machine and the scenarios share: a run to play operations on, and how to draw them."""

from collections.abc import Callable, Mapping
from random import Random
from typing import Any, Literal, Protocol

import hypothesis
from attrs import evolve, frozen
from hypothesis import strategies as st

from sessionspec.model.lifecycle import Reopen, Restart
from sessionspec.model.operations import Birth, OnChat, Op, nth_name
from sessionspec.model.state import State
from sessionspec.model.text import planted_word

from ..features import strategies
from ..history.violation import Violation
from ..run.options import RunOptions
from ..run.runner import Run
from ..targets.target import Target

# Each history goes with or without each of these. Leaving some out lets the rest go deeper, and
# past a shallow bug. A feature's operations can be left out in the same way.
VARIETIES = (
    "text",
    "replies",
    "roles",
    "data",
    "sizes",
    "names",
    "owners",
    "clock",
    "second",
    "errors",
)
MAX_RESTARTS = 2  # In one history. Each costs as much as many steps.


@frozen
class InputClass:
    """One of those that a strategy has for a kind of value: see `strategies.in_classes`."""

    kind: str
    number: int


@frozen
class Setup:
    """What is drawn once for a history."""

    uses: Mapping[str, bool]  # For each variety.
    seed: bytes  # Of its planted words, and of any choice that is not Hypothesis's.

    def options_for(self, target: Target, options: RunOptions) -> RunOptions:
        """With a config, and at times with a new process for each reopen and crash."""
        random = Random(self.seed)
        is_slow_to_start = target.python is not None or target.source[0] == "exec"
        has_restarts = random.random() < (0.1 if is_slow_to_start else 0.25)
        return evolve(
            options,
            config=options.config or random.choice(target.configs),
            crashes_for_real=options.crashes_for_real or has_restarts,
        )


setups = st.builds(
    Setup,
    st.fixed_dictionaries(dict.fromkeys(VARIETIES, st.booleans())),
    st.binary(min_size=4, max_size=4),
)


class Harness(Protocol):
    """Whoever has histories generated: a search, or a test case."""

    target: Target

    def begin(self, options: RunOptions) -> Run: ...
    def may_try(self, op: Op) -> bool: ...
    def fail(self, violation: Violation) -> None: ...
    def after_step(self, run: Run) -> None: ...
    def end(self, run: Run) -> None: ...


class Generator:
    """Strategies find it by `st.runner()`, and so can draw by what the model now holds."""

    target: Target
    harness: Harness
    run: Run

    def prepare(self, setup: Setup) -> None:
        self.setup, self.focus = setup, ""
        self.via: Literal[0, 1] = 0
        self._names = self._words = 0
        self.input_class: InputClass | None = None  # The one that is to be drawn.

    @property
    def state(self) -> State:
        return self.run.state

    def can(self, *capabilities: str) -> bool:
        return self.target.can(*capabilities)

    def uses(self, variety: str) -> bool:
        return self.setup.uses[variety]

    def class_wanted(self, kind: str, count: int) -> int | None:
        is_wanted = self.input_class is not None and self.input_class.kind == kind
        return self.input_class.number % count if self.input_class and is_wanted else None

    def new_name(self) -> str:
        self._names += 1
        return nth_name(self._names - 1)

    def new_word(self) -> str:
        self._words += 1
        return planted_word(f"{self.setup.seed.hex()} {self._words}")

    def draw(self, data: st.DataObject, name: str, chat: str) -> Op:
        """One of the target's operations, on this chat or born of it, with drawn arguments."""
        operation, self.focus = self.target.operations[name], chat
        fields: dict[str, Any] = {"chat": chat} if issubclass(operation.kind, OnChat) else {}
        if issubclass(operation.kind, Birth):
            fields = {"chat": self.new_name()}
            if operation.needs_a_chat:
                fields["source"] = chat
        return operation.kind(**fields | data.draw(operation.fields, label=name))

    def _is_due_to_restart(self) -> bool:
        restarts = sum(isinstance(step.op, Restart) for step in self.run.steps)
        is_wanted = self.run.driver.options.crashes_for_real and restarts < MAX_RESTARTS
        return is_wanted and self.run.allows(Restart())

    def play(self, op: Op) -> bool:
        """Apply the operation, if it means anything on this target just now."""
        if self.via and not op.wrapped():
            op = evolve(op, via=self.via)
        if type(op) is Reopen and self._is_due_to_restart():
            op = Restart(look=op.look)
        if not self.run.allows(op):
            is_upgrade_due = self.state.older_writer and not self.state.is_open and op.opens_store
            return bool(is_upgrade_due) and self.play(Reopen()) and self.play(op)
        if not self.harness.may_try(op):
            return False
        self.run.apply(op)
        return True


def only_generating(examples: int, steps: int = 1) -> hypothesis.settings:
    """Shrinking is our own, on the history, and seeds take the place of Hypothesis's database."""
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        phases=[hypothesis.Phase.generate],
        database=None,
        derandomize=False,
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        print_blob=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


def with_data(
    generator: Generator, body: Callable[[st.DataObject], object], seed: str, examples: int
) -> None:
    """Have Hypothesis call `body` so many times. `generator` is what `st.runner()` gives."""

    @only_generating(examples)
    @hypothesis.seed(seed)
    @hypothesis.given(data=st.data())
    def each_time(self: Generator, data: st.DataObject) -> None:
        body(data)

    each_time(generator)


def warm_up() -> None:
    """Hypothesis builds its Unicode tables and scans modules on first use. Workers inherit that."""
    values = st.tuples(strategies.fragments, strategies.odd_names, st.integers(0, 1000))
    with_data(Generator(), lambda data: data.draw(values), "", 3)
