"""An adapter's own items. Each adapter that has an `item_type` gets a feature made for that."""

import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import count
from typing import Any

import hypothesis
from hypothesis import strategies as st

from sessionspec.model.features import items as model
from sessionspec.model.operations import Op
from sessionspec.model.state import Rule, State
from sessionspec.model.text import PLANTED, planted_word

from ..history import item_differences
from ..host import items as host
from ..observe.step import Step
from . import item_types, return_types, simpler, strategies
from .feature import Calling, Feature, handle
from .item_types import CannotMake, Leaves, Route

BATCH = 40  # Examples in one operation.
SAMPLES = 120  # Of a strategy, as its examples.
MAX_SIMPLER = 10  # Examples that are tried in place of an item.
ODD_SUFFIX = ' "naïve"\n日本語 \U0001f600 '


class Items:
    """The items of one type or strategy, each as JSON text.

    There a class goes by its bare name, and only those of the examples have one: a seed can make
    nothing else be imported or constructed.
    """

    def __init__(self, item_type: Any, ignored: Sequence[str] = ()) -> None:
        self.item_type, self.ignored = item_type, ignored
        self.addresses: dict[str, str] = {}  # Of the classes, by name.
        self.untried: dict[str, str] = {}  # Fields for which no value could be made, and why.
        self._names: dict[str, str] = {}
        is_a_strategy = isinstance(item_type, st.SearchStrategy)
        self.examples = list(
            dict.fromkeys(self._sampled() if is_a_strategy else self._each_field())
        )
        drawn = item_type.map(self._text_or_none) if is_a_strategy else self._drawn()
        self.strategy: st.SearchStrategy[str] = drawn.map(self._or_an_example)

    def is_ignored(self, path: str) -> bool:
        return any(fnmatchcase(path, pattern) for pattern in self.ignored)

    def _each_field(self) -> Iterator[str]:
        leaves = Leaves(map(planted_word, (f"item {n}" for n in count())).__next__)
        shapes, tried = set(), set()
        for route in item_types.routes(self.item_type, self.is_ignored):
            try:
                text = self._text(item_types.make(self.item_type, [route], leaves), is_example=True)
            except CannotMake as error:
                self.untried.setdefault(item_types.field_path(route), str(error))
                continue
            tried.add(item_types.field_path(route))
            if (shape := _shape(text)) not in shapes:  # A required field is in every example.
                shapes.add(shape)
                yield text
        self.untried = {path: why for path, why in self.untried.items() if path not in tried}

    def _sampled(self) -> list[str]:
        texts: list[str] = []

        @hypothesis.seed(0)
        @hypothesis.settings(
            max_examples=SAMPLES,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(self.item_type)
        def collect(item: object) -> None:
            try:
                texts.append(self._text(item, is_example=True))
            except CannotMake as error:
                self.untried.setdefault("", str(error))

        collect()
        return texts

    def _drawn(self) -> st.SearchStrategy[str | None]:
        @st.composite
        def with_some_fields(draw: st.DrawFn) -> str | None:
            drawing = draw(strategies.machine)
            leaves = Leaves(
                drawing.new_word,
                draw(strategies.sometimes("text", st.just(""), st.just(ODD_SUFFIX))),
                draw(st.sampled_from([7, 0, 2**31 + 1])),
                draw(st.sampled_from([0.123456789012, 1e-9])),
                draw(st.booleans()),
            )
            wanted = [self._route(draw) for _ in range(draw(st.integers(1, 2)))]
            with suppress(CannotMake), _with_random_restored():
                return self._text(item_types.make(self.item_type, wanted, leaves))
            return None

        return with_some_fields()

    def _route(self, draw: st.DrawFn) -> Route:
        route: Route = ()
        hint = self.item_type
        while len(route) < item_types.MAX_DEPTH and (onward := item_types.branches(hint)):
            step = draw(st.sampled_from(list(onward)))
            if self.is_ignored(item_types.field_path((*route, step))):
                break
            route, hint = (*route, step), onward[step]
        return route

    def _text_or_none(self, item: object) -> str | None:
        with suppress(CannotMake), _with_random_restored():
            return self._text(item)
        return None

    def _or_an_example(self, text: str | None) -> str:
        return self.examples[0] if text is None else text

    def _text(self, item: object, is_example: bool = False) -> str:
        """Only for an item that its JSON gives back exactly. So whatever its own type does to
        the values has been done already, and is not taken for the store's doing."""
        try:
            data = host.to_json(host.from_json(host.to_json(item)))
            again = host.to_json(host.from_json(data))
            json.dumps(data, ensure_ascii=False).encode()
        except Exception as error:
            raise CannotMake(f"it cannot be made again from its fields: {error!r}") from error
        if json.dumps(data, sort_keys=True) != json.dumps(again, sort_keys=True):
            raise CannotMake("it changes each time that it is made again from its fields")
        named = _with_types(data, self._name_anew if is_example else self._known_name)
        return json.dumps(named, ensure_ascii=False)

    def _name_anew(self, address: str) -> str:
        if address not in self._names:
            name = re.split("[.:]", address)[-1]
            name = address if name in self.addresses else name
            self._names[address], self.addresses[name] = name, address
        return self._names[address]

    def _known_name(self, address: str) -> str:
        if address not in self._names:
            raise CannotMake(f"no example has a {address}")
        return self._names[address]

    def for_the_host(self, text: str) -> Any:
        return _with_types(json.loads(text), self.addresses.__getitem__)

    def as_read(self, seen: object) -> list[Any]:
        named = _with_types(return_types.items(seen), lambda each: self._names.get(each, each))
        return [item_differences.comparable(item, self.is_ignored) for item in named]

    def why_not(self, _: State, op: Op) -> str | None:
        for text in op.items if isinstance(op, model.AppendItems) else ():
            try:
                self.for_the_host(text)
            except (KeyError, TypeError) as error:
                return f"the adapter's `item_type` has no class {error}"
        return None

    def simpler(self, batch: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """Fewer items; or in place of one, an example that has only some of its fields. To drop a
        field from the JSON instead might give an item that the framework never would."""
        if len(batch) > 2:
            yield from (batch[: len(batch) // 2], batch[len(batch) // 2 :])
        yield from simpler.fewer(batch)
        for position, item in enumerate(batch if len(batch) <= 3 else ()):
            for example in self._examples_within(item):
                yield (*batch[:position], example, *batch[position + 1 :])

    def _examples_within(self, item: str) -> list[str]:
        paths, values = _paths(item), _leaves(item)
        within = [each for each in self.examples if _paths(each) <= paths and each != item]
        within.sort(key=lambda each: (len(_leaves(each) - values), len(each)))
        nearest: dict[frozenset[str], str] = {}  # For each set of fields.
        for each in within:
            nearest.setdefault(frozenset(_paths(each)), each)
        return sorted(list(nearest.values())[:MAX_SIMPLER], key=len)


@contextmanager
def _with_random_restored() -> Iterator[None]:
    """A framework's constructor may draw an id from `random`. Hypothesis would warn at each."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


def _with_types(data: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(data, list):
        return [_with_types(each, rename) for each in data]
    if isinstance(data, dict):
        return {k: rename(v) if k == "$type" else _with_types(v, rename) for k, v in data.items()}
    return data


def _shape(text: str) -> str:
    """The same for items that differ only in their made-up words and bytes."""
    return re.sub(r'"\$bytes": "[^"]*"', '"$bytes": ""', PLANTED.sub("*", text))


@lru_cache(maxsize=4096)
def _leaves(text: str) -> set[tuple[str, str]]:
    return set(item_differences.leaves(json.loads(_shape(text))))


def _paths(text: str) -> set[str]:
    return {path for path, _ in _leaves(text)}


def feature_for(items: Items) -> Feature:
    def arguments(op: model.AppendItems, _: State) -> list[object]:
        return [handle(op.chat), [items.for_the_host(text) for text in op.items]]

    def read_items(state: State, chat: str) -> list[object]:
        whole = model.read_items(state, chat)
        return [item_differences.comparable(item, items.is_ignored) for item in whole]

    starts = range(0, len(items.examples), BATCH)
    batches = [{"items": tuple(items.examples[at : at + BATCH])} for at in starts]
    feature = Feature("items")
    feature.is_extension = True  # So the adapter must have both of its methods.
    feature.operation(
        model.AppendItems,
        Calling("chat, items", arguments, excludes_others=True, examples=partial(list, batches)),
        items=st.lists(items.strategy, min_size=1, max_size=3).map(_each_once),
    )
    feature.simplify(model.AppendItems, items=items.simpler)
    feature.read(
        read_items,
        arguments=_if_its_id_has_had_items,
        returns=return_types.ReturnType(items.as_read, "a list of items"),
        differences=item_differences.by_field,
    )
    feature.precondition(items.why_not)
    feature.rules.append(
        Rule(why_not=model.why_not_beside_items, answers=model.answer_beside_items)
    )
    feature.situation("one of the adapter's own items was read back", "append_items")(_was_read)
    return feature


def _each_once(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _if_its_id_has_had_items(state: State, chat: str) -> list[tuple[()]]:
    given = (op.chat for op in state.history if isinstance(op, model.AppendItems))
    return [()] if any(state.record(each).id == state.record(chat).id for each in given) else []


def _was_read(step: Step) -> bool:
    return any(seen for _, seen in step.answers("read_items"))
