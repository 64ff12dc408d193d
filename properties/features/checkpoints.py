"""Checkpoints."""

from hypothesis import strategies as st

from sessionspec.model.features import checkpoints as model

from . import return_types, simpler
from .feature import Calling, Feature, handle
from .strategies import planted_words

checkpoints = Feature("checkpoints")
files = st.lists(
    st.tuples(st.sampled_from(["notes.txt", "a.txt", "src/é b.txt"]), planted_words),
    min_size=1,
    max_size=2,
    unique_by=lambda file: file[0],
).map(tuple)
SAVED = return_types.ReturnType(
    lambda saved: [return_types.of(dict | None, each) for each in return_types.items(saved)],
    "a list of dicts from file name to text",
)


def _one_plain_file(files: model.Files) -> list[model.Files]:
    return [*((("a.txt", content),) for _, content in files[:1]), *simpler.fewer(files)]


checkpoints.operation(
    model.Checkpoint,
    Calling(arguments=lambda op, _: [handle(op.chat), dict(op.files)], shown_by="checkpoints"),
    files=files,
)
checkpoints.simplify(model.Checkpoint, files=_one_plain_file)
checkpoints.read(model.checkpoints, returns=SAVED)
