"""Sub-agent runs."""

from sessionspec.model.features import runs as model

from ..observe.step import Step
from . import return_types
from .feature import Calling, Feature

runs = Feature("runs")
runs.operation(model.Spawn, Calling("parent, id", shown_by="parent"))
runs.read(
    model.parent,
    returns=return_types.ReturnType(
        lambda id: id if id is None else return_types.chat_id(id),
        "an id or None",
        map_ids=lambda change, id: id and change(id),
    ),
)


@runs.situation(
    "a run outlived its parent, and the parent's id came back", "spawn", "recreate", "orphans"
)
def _orphans_parent_id_returned(step: Step) -> bool:
    return any(chat.spawner in step.predecessors for chat in step.after.chats.values())
