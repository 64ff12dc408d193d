"""An adapter's own items: drawn from its type, stored, read back and shrunk."""

import dataclasses
import json
import pickle
import random
import time
from copy import deepcopy
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from uuid import uuid4

import pytest
from hypothesis import strategies as st
from pydantic import BaseModel, Field, model_validator

from sessionspec.model.features.items import AppendItems
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.features.items import Items
from sessionspec.properties.history import seeds
from sessionspec.properties.history.text import call
from sessionspec.properties.search.loading import load_target
from tests.toys import InMemory, first_violation, play, search, variant


class Said(TypedDict):
    role: Literal["user", "assistant"]
    content: str


class Call(TypedDict):
    type: Literal["call"]
    arguments: dict[str, Any]
    status: NotRequired[str]


class Mood(Enum):
    CALM, CROSS = "calm", "cross"


@dataclasses.dataclass
class Part:
    text: str | None = None
    signature: bytes | None = None
    is_shown: bool = True


class Picture(BaseModel):
    url: str | None = None
    data: bytes | None = None
    caption: str | None = None

    @model_validator(mode="after")
    def has_one_source(self):
        assert (self.url is None) != (self.data is None)
        return self


class Event(BaseModel):
    id: str = Field(default_factory=lambda: uuid4().hex)
    at: float = Field(default_factory=time.time)
    author: str = Field(alias="by")
    parts: list[Part | Picture] = []
    mood: Mood | None = None
    tags: set[str] = set()
    reply_to: "Event | None" = None


class Keeps(InMemory):
    item_type = Event

    def append_items(self, chat, items):
        self.held[chat] += [self.saved(item) for item in deepcopy(items)]

    def read_items(self, chat):
        return deepcopy(self.held[chat])

    def saved(self, item):
        return item


class Pickles(Keeps):
    """It persists, until a chat is deleted."""

    def __init__(self, folder):
        self.file = folder / "chats"
        self.held = pickle.loads(self.file.read_bytes()) if self.file.exists() else {}

    def close(self):
        self.file.write_bytes(pickle.dumps(self.held))

    policy = {"durability": "close"}  # noqa: RUF012


class LosesTwoFields(Keeps):
    def saved(self, item):
        for part in item.parts:
            if isinstance(part, Part):
                part.signature = None
        return item.model_copy(update={"mood": None})


class KeepsOnlyTexts(Keeps):
    item_type = Said | Call

    def append_items(self, chat, items):
        super().append_items(chat, [item for item in items if "content" in item])


def every_example(adapter):
    examples = load_target(adapter).operations["append_items"].calling.examples()
    return [Create("a"), *(AppendItems("a", **fields) for fields in examples)]


def signatures(adapter, *more):
    found = play(adapter, [*every_example(adapter), *more])
    return {(each.subject, each.signature.difference) for each in found}


def test_each_field_and_variant_has_an_example_with_little_else():
    items = Items(Event)
    examples = [json.loads(text) for text in items.examples]
    optional = [each.keys() - {"$type", "id", "at", "author"} for each in examples]
    assert set().union(*optional) == {"parts", "mood", "tags", "reply_to"}
    assert max(map(len, optional)) == 1
    parts = {(part["$type"], *sorted(part)[1:]) for e in examples for part in e.get("parts", ())}
    assert parts == {
        *(("Part", name) for name in ("text", "signature", "is_shown")),
        *(("Picture", *names) for names in (["url"], ["data"], ["caption", "url"])),
    }
    assert [each["mood"]["$value"] for each in examples if "mood" in each] == ["calm", "cross"]
    assert (items.untried, items.examples) == ({}, Items(Event).examples)


def test_a_field_that_is_added_is_tried():
    class Newer(Event):
        cost: float | None = None

    forgets = variant(
        Keeps, item_type=Newer, saved=lambda _, e: e.model_copy(update={"cost": None})
    )
    assert signatures(forgets) == {("read_items cost", "missing")}


def test_a_sound_store_gives_every_example_back_and_then_loses_it_to_a_delete():
    assert signatures(Pickles, Reopen(look=True), Delete("a"), Recreate("b", "a")) == set()


def test_two_lost_fields_are_two_signatures():
    assert signatures(LosesTwoFields) == {
        ("read_items parts.signature", "missing"),
        ("read_items mood", "missing"),
    }


@pytest.mark.parametrize(
    ("saved", "signature"),
    [
        (lambda item: item | {"_id": 1}, ("read_items _id", "extra")),
        (lambda item: {"status": None} | item, ("read_items status", "extra")),
        (lambda item: json.dumps(item), ("read_items", "changed type")),
    ],
)
def test_what_a_store_adds_or_changes_is_named(saved, signature):
    adapter = variant(Keeps, item_type=Call, saved=staticmethod(saved))
    assert signatures(adapter) == {signature}


def test_an_ignored_field_is_neither_drawn_nor_compared_and_the_result_says_so():
    adapter = variant(LosesTwoFields, ignored_fields=["mood", "*.signature"])
    assert signatures(adapter) == set()
    assert any("mood, *.signature" in note for note in load_target(adapter).notes)


def test_a_field_that_cannot_be_drawn_is_named():
    class Odd(TypedDict, total=False):
        text: str
        number: complex

    [note] = [n for n in load_target(variant(Keeps, item_type=Odd)).notes if "items" in n]
    assert note.endswith(": number")


def test_a_function_in_an_annotation_completes_each_item():
    examples = Items(Annotated[Said, lambda item: item | {"role": "user"}]).examples
    assert [json.loads(each)["role"] for each in examples] == ["user"]


def test_items_that_outlive_a_delete_are_found():
    found = play(variant(Keeps, delete=lambda *_: None), [*every_example(Keeps), Delete("a")])
    assert [each.subject for each in found] == ["read_items"]


def test_an_item_is_refused_only_by_an_error_that_the_adapter_lists():
    def saved(self, item):
        return item["content"] and item

    raises = variant(Keeps, item_type=Said | Call, saved=saved)
    assert signatures(raises) == {("append_items", "raises KeyError in saved")}
    assert signatures(variant(raises, refusals=[KeyError])) == set()


def test_a_chat_has_either_items_or_messages():
    create, items = every_example(LosesTwoFields)
    assert play(LosesTwoFields, [create, Append("a", (Message("hello"),)), items]) == []


def test_a_dropped_item_is_found_shrunk_and_saved_as_json(tmp_path):
    violation = first_violation(KeepsOnlyTexts)
    assert (violation.subject, violation.signature.difference) == ("read_items", "missing")
    [_, op] = violation.trace
    assert [json.loads(item).keys() for item in op.items] == [{"type", "arguments"}]
    assert call(op).startswith('append_items(a, {"type": "call", "arguments": {')
    target = load_target(KeepsOnlyTexts)
    seed = seeds.load(seeds.save(target.name, violation, tmp_path), target.kinds, target.invariants)
    assert seed.operations == violation.trace


def test_a_strategy_may_stand_for_the_type():
    parts = st.builds(Part, text=st.text(max_size=3), signature=st.none() | st.binary(max_size=3))
    adapter = variant(Keeps, item_type=parts, saved=lambda _, part: Part(part.text))
    assert ("read_items signature", "missing") in signatures(adapter)
    long = json.dumps({"$type": "Part", "text": "a long text", "signature": {"$bytes": "AAAAAAAA"}})
    simpler = [item for (item,) in Items(parts).simpler((long,))]
    assert any("signature" in item and len(item) < len(long) for item in simpler)


def test_a_seed_cannot_name_another_class():
    item = json.dumps({"$type": "collections:OrderedDict"})
    refuses_all = variant(Keeps, saved=lambda *_: 1 / 0)
    assert play(refuses_all, [Create("a"), AppendItems("a", (item,))]) == []


@pytest.mark.parametrize(
    ("base", "members", "complaint"),
    [
        (Keeps, {"item_type": "Event"}, "must be a type or a strategy"),
        (Keeps, {"item_type": st.nothing()}, "no item can be drawn"),
        (Keeps, {"ignored_fields": "mood"}, "must be a list of str"),
        (InMemory, {"item_type": Said}, r"no method append_items\(chat, items\)"),
        (InMemory, {"append_items": Keeps.append_items}, "must have `item_type`"),
    ],
)
def test_a_mistake_in_the_adapter_is_named(base, members, complaint):
    with pytest.raises(CannotRun, match=complaint):
        load_target(variant(base, **members))


@pytest.mark.filterwarnings("error::hypothesis.errors.HypothesisDeprecationWarning")
def test_an_item_whose_constructor_uses_random_is_drawn_with_no_warning():
    @dataclasses.dataclass
    class Note:
        text: str

        def __post_init__(self):
            random.random()

    notes = variant(item_type=Note, append_items=InMemory.append, read_items=InMemory.read)
    result = search(variant(notes, read=lambda self, chat: [], append=lambda *_: None), examples=0)
    assert result.tally.operations["append_items"] and not result.problems
