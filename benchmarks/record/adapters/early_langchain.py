"""The file history of releases that have no batches, and no union of all their kinds of message."""

from functools import reduce
from operator import or_

from langchain_core import messages

from sessionspec.properties.adapters import langchain

KINDS = [
    kind
    for name, kind in vars(messages).items()
    if name.endswith(("Message", "MessageChunk")) and not name.startswith(("Any", "Base"))
]


class File(langchain.File):
    item_type = reduce(or_, KINDS)

    def append_items(self, chat, items):
        for item in items:
            self.history(chat).add_message(item)
