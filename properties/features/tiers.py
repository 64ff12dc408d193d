"""Private chats, and the audit of their declassification."""

from sessionspec.model.features import tiers as model

from ..observe.step import Step
from . import return_types
from .feature import Calling, Feature

tiers = Feature("tiers")
tiers.operation(model.Declassify, Calling(shown_by="is_private"))
tiers.after(model.affiliated_chats_start_private)
tiers.read(model.is_private, returns=return_types.FLAG)
tiers.read(model.audit, returns=return_types.IDS)


@tiers.situation("a declassified chat's id came back", "declassify", "recreate")
def _audited_id_came_back(step: Step) -> bool:
    return not set(step.predecessors).isdisjoint(model.AUDIT.of(step.before))
