"""The order in which a store promises to list its chats."""

from ..policy import PolicyKey

# By when each was created, or last written to. Ascending is oldest first.
CHAT_ORDER = PolicyKey(
    "chat_order", ("any", "created-asc", "created-desc", "updated-asc", "updated-desc")
)
