"""The selection."""

from hypothesis import strategies as st

from sessionspec.model.features import selection as model

from . import shapes
from .feature import Calling, Feature
from .strategies import fragments, planted_words, sometimes

selection = Feature("selection")
# A title may have to be unique, so each has a planted word, or is a number made from one.
as_numbers = planted_words.map(lambda word: f"0{int(word[:8], 36)}")
values = sometimes(
    "text", planted_words, as_numbers | st.tuples(planted_words, fragments).map(" ".join)
)

selection.operation(model.Select, Calling(shown_by="selection"), value=values)
selection.read(
    model.selection, shape=shapes.Shape(lambda value: shapes.of(str | None, value), "a str or None")
)
