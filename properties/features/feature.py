"""A feature: operations, reads and invariants that belong together. Every table derives from these.

The model says what an operation does. Its entry here says how to draw one, and how to put it to
an adapter. The built-in features and users' extensions are made in the same way.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import attrs
from attrs import define, field, frozen
from hypothesis import strategies as st

from sessionspec.model.answers import Refusal
from sessionspec.model.operations import Birth, Op, name_of
from sessionspec.model.policy import PolicyKey
from sessionspec.model.state import Message, Rule, State

from ..errors import CannotRun
from ..history.item_differences import Difference
from ..host.session import Call
from ..invariants.invariant import Check, Invariant
from ..observe.step import Step
from ..observe.storage import Storage
from . import return_types
from .simpler import Simplifier

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = Callable[[State, Any], Iterable[tuple[Any, ...]]]  # Those to try, for a read of a chat.
Differences = Callable[[Any, Any], Iterable[Difference]]
Offers = Collection[str]  # The methods that an adapter has.

NOTHING = "nothing", ""  # As the key to keep a call's result under: it is of no interest.


def handle(chat: str) -> tuple[str, str]:
    """Stands for the chat's handle among a call's arguments."""
    return "chat", chat


@frozen
class Calling:
    """How an operation reaches an adapter, where that is not `adapter.its_name(its fields)`."""

    parameters: str | None = None  # Those of the method, such as "chat, snapshot, messages".
    arguments: Callable[[Any, State], Iterable[object]] | None = None
    keeps: Callable[[Any], tuple[str, str]] | None = None  # The key for what it returns.
    shown_by: str | None = None  # The read without which nothing would check it.
    returns: return_types.ReturnType = return_types.ANY  # Of a query's result.
    needs: Callable[[Any], Iterable[str]] | None = None  # What its arguments ask of a target.
    # For an operation that is not one method: its calls, and the capability that allows them.
    calls: Callable[[Any, State, Offers], list[Call]] | None = None
    offered_with: str | None = None
    is_drawn_for_a_chat: bool = False  # Though it has no field `chat`.
    is_drawn: bool = True  # If not, only a scenario makes one.
    excludes_others: bool = False  # A chat that has had one takes no other kind of write.
    # Other features whose reads it can change, and which are read from then on.
    touches: Callable[[Any], Iterable[str]] | None = None
    copies_to: str | None = None  # A pattern for the files that it makes beside the store's folder.
    # Its arguments in an exhaustive search, given the state and its chat, if not its simplest.
    tiny: Callable[[State, str], list[dict[str, Any]]] | None = None
    # Its fields but `chat`, for each class of input, where it has classes of its own.
    examples: Callable[[], list[dict[str, Any]]] = list


@frozen
class Operation:
    kind: type[Op]
    feature: str
    calling: Calling
    fields: st.SearchStrategy[dict[str, Any]]
    simplifiers: dict[str, Simplifier] = field(factory=dict, eq=False)  # By the name of the field.

    @property
    def name(self) -> str:
        return name_of(self.kind)

    @property
    def parameters(self) -> list[str]:
        if self.calling.parameters is not None:
            return self.calling.parameters.replace(",", " ").split()
        names = [each.name for each in attrs.fields(self.kind) if not each.kw_only]
        return [*names[1:], "id"] if issubclass(self.kind, Birth) else names

    @property
    def needs_a_chat(self) -> bool:
        """Whether one can be drawn only for a chat that is already there."""
        source = attrs.fields_dict(self.kind).get("source")
        if issubclass(self.kind, Birth):
            return source is not None and source.default is attrs.NOTHING
        return self.calling.is_drawn_for_a_chat or "chat" in attrs.fields_dict(self.kind)

    @property
    def wraps_a_write(self) -> bool:
        return "inner" in attrs.fields_dict(self.kind)

    def features_touched(self, op: Op) -> list[str]:
        return [self.feature, *(self.calling.touches(op) if self.calling.touches else ())]

    def is_offered_by(self, capabilities: Collection[str]) -> bool:
        return (self.calling.offered_with or self.name) in capabilities

    def needs(self, op: Op) -> Iterable[str]:
        further = self.calling.needs(op) if self.calling.needs else ()
        return [self.calling.offered_with or self.name, *further]

    def calls(self, op: Op, state: State, offers: Offers) -> list[Call]:
        if self.calling.calls:
            return self.calling.calls(op, state, offers)
        keep = None if op.is_query else NOTHING
        if isinstance(op, Birth):
            keep = handle(op.chat)
        if self.calling.keeps:
            keep = self.calling.keeps(op)
        arguments = (self.calling.arguments or _fields_in_order)(op, state)
        return [(op.via, self.name, tuple(arguments), keep)]


def _fields_in_order(op: Op, state: State) -> list[object]:
    values = {
        each.name: getattr(op, each.name) for each in attrs.fields(type(op)) if not each.kw_only
    }
    arguments = [
        handle(value) if name in ("chat", "source") and value is not None else as_argument(value)
        for name, value in values.items()
    ]
    return [*arguments[1:], op.id_in(state)] if isinstance(op, Birth) else arguments


def as_argument(value: Any) -> Any:
    """Adapters are given lists and dicts, and none of our classes."""
    if isinstance(value, Message):
        return return_types.as_dict(value)
    return [as_argument(item) for item in value] if isinstance(value, tuple) else value


def _no_arguments(state: State, chat: str | None) -> list[tuple[()]]:
    return [()]


@frozen
class Reading:
    """One of an adapter's reads, and the function that gives the model's answer to it."""

    method: str
    answer: Callable[..., object]
    feature: str
    parameters: list[str]
    arguments: Arguments  # Each set that is tried.
    returns: return_types.ReturnType
    needs: str | None = None  # Another read, without which this one is of no use.
    # Another read that shows the same data more directly. While that is wrong, this is not judged.
    derived_from: str | None = None
    # Given the right answer and a wrong one, the parts that differ. Each is a failure of its own.
    differences: Differences | None = None

    @property
    def is_of_a_chat(self) -> bool:
        return self.parameters[:1] == ["chat"]


@frozen
class Situation:
    """One in which bugs hide. A long run that never reached it has proved too little."""

    name: str
    needs: tuple[str, ...]
    is_reached: Callable[[Step], object]


def _require(function: Callable[..., object], *parameters: str) -> None:
    """Say so now, and not from deep within a search, if it cannot be called as it will be."""
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        problem = f"{_with_its_line(function)} must be a function of ({', '.join(parameters)})"
        raise TypeError(problem) from None


def _giving(
    parameters: list[str], arguments: Arguments, answer: Callable[..., object]
) -> Arguments:
    """The same `arguments`, which names itself if it gives values that `answer` cannot take."""
    signature = inspect.signature(answer).parameters
    if any(each.kind is each.VAR_POSITIONAL for each in signature.values()):
        return arguments
    least = sum(signature[name].default is inspect.Parameter.empty for name in parameters)

    def checked(state: State, chat: Any) -> Iterator[tuple[Any, ...]]:
        for values in arguments(state, chat):
            if not (isinstance(values, tuple) and least <= len(values) <= len(parameters)):
                wanted = f"tuples of ({', '.join(parameters)})"
                raise CannotRun(f"{_with_its_line(arguments)} must give {wanted}, not {values!r}")
            yield values

    return checked


def _with_its_line(function: Callable[..., object]) -> str:
    code = getattr(function, "__code__", None)
    return f"{code.co_name} ({code.co_filename}:{code.co_firstlineno})" if code else repr(function)


@define(eq=False)
class Feature:
    """Something that a store can do. List it in an adapter's `extensions` to have it checked."""

    name: str
    is_extension: bool = field(default=False, init=False)  # Then the adapter must have all of it.
    operations: list[Operation] = field(factory=list, init=False)
    readings: list[Reading] = field(factory=list, init=False)
    invariants: list[Invariant] = field(factory=list, init=False)
    rules: list[Rule] = field(factory=list, init=False)
    situations: list[Situation] = field(factory=list, init=False)
    policy_keys: list[PolicyKey] = field(factory=list, init=False)
    # Each reads the storage for an invariant, which finds the result in `step.evidence`.
    observers: list[Callable[[Step, Storage], object]] = field(factory=list, init=False)
    # Further checks under the name of an invariant that is stated elsewhere.
    clauses: list[tuple[str, Check]] = field(factory=list, init=False)
    # Methods that are neither one operation nor one read, and their parameters.
    methods: dict[str, str] = field(factory=dict, init=False)

    def operation(
        self,
        kind: type[Op],
        calling: Calling | None = None,
        together: st.SearchStrategy[Mapping[str, Any]] | None = None,
        /,
        **strategies: st.SearchStrategy[Any],
    ) -> None:
        """Add an operation, with a strategy for each field but `chat` and `source`.

        `together` draws a dict of those fields that depend on one another.
        """
        is_an_op = isinstance(kind, type) and issubclass(kind, Op)
        if not (is_an_op and "__attrs_attrs__" in vars(kind)):
            raise TypeError(f"{kind!r} must be a subclass of Op, decorated with @attrs.frozen")
        names = attrs.fields_dict(kind)
        if strange := strategies.keys() - names.keys():
            raise TypeError(f"{kind.__name__} has no field {min(strange)!r}")
        required = {name for name, each in names.items() if each.default is attrs.NOTHING}
        if together is None and (missing := required - strategies.keys() - {"chat", "source"}):
            raise TypeError(f"{kind.__name__} needs a strategy for its field {min(missing)!r}")
        fields = st.fixed_dictionaries(strategies)
        if together is not None:
            fields = st.builds(lambda ours, theirs: {**ours, **theirs}, fields, together)
        self.operations.append(Operation(kind, self.name, calling or Calling(), fields))

    def simplify(self, kind: type[Op], /, **simplifiers: Simplifier) -> None:
        """Say how an operation's fields shrink: each function lists plainer values for a value.

        A field with no such function is tried with its default.
        """
        if strange := simplifiers.keys() - attrs.fields_dict(kind).keys():
            raise TypeError(f"{kind.__name__} has no field {min(strange)!r}")
        operations = [each for each in self.operations if each.kind is kind]
        if not operations:
            raise TypeError(f"add the operation {kind.__name__} before its simplifiers")
        operations[0].simplifiers.update(simplifiers)

    def read(
        self,
        answer: Function,
        /,
        *,
        arguments: Arguments = _no_arguments,
        method: str | None = None,
        returns: return_types.ReturnType = return_types.ANY,
        needs: str | None = None,
        derived_from: str | None = None,
        differences: Differences | None = None,
    ) -> Function:
        """Compare the adapter's method of the same name with this function of the state.

        If its second parameter is `chat`, it is asked of each living chat. `arguments`, given the
        state and that chat, lists the values to try for any further parameters.
        """
        parameters = list(inspect.signature(answer).parameters)[1:]
        further = parameters[1:] if parameters[:1] == ["chat"] else parameters
        if further and arguments is _no_arguments:
            raise TypeError(f"{answer.__name__} needs `arguments`, with values for {further[0]!r}")
        _require(arguments, "state", "chat")
        if further:
            arguments = _giving(further, arguments, answer)
        name = method or answer.__name__
        options = returns, needs, derived_from, differences
        self.readings.append(Reading(name, answer, self.name, parameters, arguments, *options))
        return answer

    def invariant(self, check: Function) -> Function:
        """Add a claim about each step. Its name and docstring appear in the spec."""
        if not inspect.isgeneratorfunction(check):
            raise TypeError(f"{check.__name__} must yield a Failure for each thing that is wrong")
        _require(check, "step")
        self.invariants.append(Invariant(check, is_tested_by=self._is_in_play))
        return check

    def _is_in_play(self, step: Step) -> bool:
        """Whether the step made one of the feature's reads, or any read after one of its writes."""
        methods = {each.method for each in self.readings}
        if methods or not step.observation:
            return any(read.method in methods for read in step.observation.answers)
        kinds = tuple(each.kind for each in self.operations)
        return not kinds or any(isinstance(op, kinds) for op in step.history)

    def after(self, follows: Function) -> Function:
        """Add an effect of other operations: `follows(before, op, after)` gives the next state."""
        _require(follows, "before", "op", "after")
        self.rules.append(Rule(follows=follows))
        return follows

    def precondition(self, why_not: Function) -> Function:
        """Keep other operations out of a history: `why_not(state, op)` gives a reason, or None."""
        _require(why_not, "state", "op")
        self.rules.append(Rule(why_not=why_not))
        return why_not

    def limit(self, refuses: Callable[[State, Op], Refusal | None]) -> None:
        _require(refuses, "state", "op")
        self.rules.append(Rule(refuses=refuses))

    def situation(self, name: str, *needs: str) -> Callable[[Function], Function]:
        def register(is_reached: Function) -> Function:
            _require(is_reached, "step")
            self.situations.append(Situation(name, needs, is_reached))
            return is_reached

        return register

    def observer(self, observe: Function) -> Function:
        _require(observe, "step", "storage")
        self.observers.append(observe)
        return observe

    def clause(self, invariant: str) -> Callable[[Function], Function]:
        def register(check: Function) -> Function:
            _require(check, "step")
            self.clauses.append((invariant, check))
            return check

        return register
