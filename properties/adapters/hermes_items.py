"""What Hermes stores of a message: each argument of SessionDB.append_message."""

import ast
import inspect
import json
import typing
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Required

# get_messages gives these as the JSON that it has stored.
AS_JSON = ("reasoning_details", "codex_reasoning_items", "codex_message_items")


class Items:
    db: Any

    ignored_fields: tuple[str, ...] = ("session_id", "timestamp")  # Each row has them.

    @staticmethod
    def item_type() -> Any:
        """From its source, since to import it here would have it take the user's own home."""
        if not ((spec := find_spec("hermes_state")) and spec.origin):
            return None
        nodes = ast.walk(ast.parse(Path(spec.origin).read_bytes()))
        functions = (each for each in nodes if isinstance(each, ast.FunctionDef))
        method = next(each for each in functions if each.name == "append_message")
        arguments = *method.args.args, *method.args.kwonlyargs
        hints = {each.arg: _hint(each.annotation) for each in arguments if each.annotation}
        hints["role"] = Required[Literal["user", "assistant", "tool"]]
        hints["content"] = str | list[dict[str, Any]]  # Multimodal content is a list of parts.
        return typing.TypedDict("Message", hints, total=False)  # type: ignore[operator]

    def append_items(self, chat: str, items: list[Any]) -> None:
        for item in items:
            self.db.append_message(chat, **item)

    def read_items(self, chat: str) -> Any:
        parameters = inspect.signature(self.db.append_message).parameters
        return [_message(row, parameters) for row in self.db.get_messages(chat)]


def _hint(annotation: ast.expr) -> Any:
    """A row does not tell a flag that was given as false from one that was not given."""
    text = ast.unparse(annotation)
    return Literal[True] if text == "bool" else typing.ForwardRef(text, module="typing")


def _message(row: dict[str, Any], parameters: Mapping[str, inspect.Parameter]) -> dict[str, Any]:
    """The arguments that would give this row."""
    message = {}
    for name in row.keys() & parameters.keys():
        value, default = row[name], parameters[name].default
        if value is not None and value != default:
            value = json.loads(value) if name in AS_JSON else value
            message[name] = bool(value) if isinstance(default, bool) else value
    return message
