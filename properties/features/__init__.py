"""The suite's side of each feature: how its operations are drawn, and put to an adapter."""

from .aliasing import aliasing
from .checkpoints import checkpoints
from .compaction import compaction
from .faults import faults
from .fields import fields
from .grants import grants
from .lifecycle import lifecycle, listing, owners
from .message_ids import message_ids
from .other_configs import other_configs
from .paging import paging
from .races import races
from .runs import runs
from .search import search
from .selection import selection
from .tiers import tiers
from .times import chat_order, times, zones
from .transcript import transcript, windows
from .transfer import transfer
from .turns import turns
from .usage import usage

# Their reads are made in this order.
FEATURES = (
    lifecycle,
    listing,
    transcript,
    owners,
    usage,
    checkpoints,
    selection,
    runs,
    tiers,
    grants,
    fields,
    windows,
    search,
    compaction,
    paging,
    transfer,
    message_ids,
    times,
    zones,
    chat_order,
    other_configs,
    aliasing,
    turns,
    faults,
    races,
)
