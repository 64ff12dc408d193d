"""The selection."""

from hypothesis import strategies as st

from sessionspec.model.features import selection as model

from . import return_types, simpler
from .feature import Calling, Feature
from .strategies import FRAGMENT_CLASSES, fragments, planted_words, sometimes

selection = Feature("selection")
# A title may have to be unique, so each has a planted word, or is a number made from one.
as_numbers = planted_words.map(lambda word: f"0{int(word[:8], 36)}")


def _with_a_word(rest: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    return st.tuples(planted_words, rest).map(" ".join)


CLASSES = as_numbers, *map(_with_a_word, FRAGMENT_CLASSES)
values = sometimes("text", planted_words, as_numbers | _with_a_word(fragments), CLASSES)

selection.operation(model.Select, Calling(shown_by="selection"), value=values)
selection.read(
    model.selection,
    returns=return_types.ReturnType(
        lambda value: return_types.of(str | None, value), "a str or None"
    ),
)
selection.simplify(model.Select, value=simpler.text)
