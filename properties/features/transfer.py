"""Export and import."""

from hypothesis import strategies as st

from sessionspec.model.features import transfer as model

from .feature import Calling, Feature
from .strategies import from_state

transfer = Feature("transfer")
transfer.operation(model.ExportChat, Calling(keeps=lambda op: ("dump", op.chat)))
transfer.operation(
    model.ImportChat,
    Calling(
        "dump, id",
        lambda op, state: [("dump", op.source), op.id_in(state)],
        shown_by="export_chat",
        tiny=lambda *_: [{}],
    ),
    source=from_state(lambda state, chat: st.sampled_from(list(model.DUMPS.of(state)) or [chat])),
)
transfer.precondition(model.why_not_an_export_at_risk)
