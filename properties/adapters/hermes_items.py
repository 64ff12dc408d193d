"""What Hermes stores of a message: each argument of SessionDB.append_message."""

import ast
import json
import typing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Required

OF_THE_ROW = ("id", "session_id", "timestamp", "active", "compacted")
# get_messages gives these as the JSON that it has stored.
AS_JSON = ("reasoning_details", "codex_reasoning_items", "codex_message_items")


class Items:
    db: Any

    ignored_fields = OF_THE_ROW

    @staticmethod
    def item_type() -> Any:
        """From its source, since to import it here would have it take the user's own home."""
        if not ((spec := find_spec("hermes_state")) and spec.origin):
            return None
        nodes = ast.walk(ast.parse(Path(spec.origin).read_bytes()))
        functions = (each for each in nodes if isinstance(each, ast.FunctionDef))
        method = next(each for each in functions if each.name == "append_message")
        hints: dict[str, Any] = {
            each.arg: typing.ForwardRef(ast.unparse(each.annotation), module="typing")
            for each in (*method.args.args, *method.args.kwonlyargs)
            if each.annotation
        }
        hints["role"] = Required[Literal["user", "assistant", "tool"]]
        hints["content"] = str | list[dict[str, Any]]  # Multimodal content is a list of parts.
        return typing.TypedDict("Message", hints, total=False)  # type: ignore[operator]

    def append_items(self, chat: str, items: list[Any]) -> None:
        for item in items:
            self.db.append_message(chat, **item)

    def read_items(self, chat: str) -> Any:
        return [_message(row) for row in self.db.get_messages(chat)]


def _message(row: dict[str, Any]) -> dict[str, Any]:
    message = {name: value for name, value in row.items() if value is not None}
    if message.pop("observed", 0):
        message["observed"] = True
    return message | {name: json.loads(message[name]) for name in AS_JSON if name in message}
