"""Checkpoints."""

from hypothesis import strategies as st

from sessionspec.model.features import checkpoints as model

from . import shapes
from .feature import Calling, Feature, handle
from .strategies import planted_words

checkpoints = Feature("checkpoints")
files = st.lists(
    st.tuples(st.sampled_from(["notes.txt", "a.txt", "src/é b.txt"]), planted_words),
    min_size=1,
    max_size=2,
    unique_by=lambda file: file[0],
).map(tuple)
SAVED = shapes.Shape(
    lambda saved: [shapes.of(dict | None, each) for each in shapes.items(saved)],
    "a list of dicts from file name to text",
)

checkpoints.operation(
    model.Checkpoint,
    Calling(arguments=lambda op, _: [handle(op.chat), dict(op.files)], shown_by="checkpoints"),
    files=files,
)
checkpoints.read(model.checkpoints, shape=SAVED)
