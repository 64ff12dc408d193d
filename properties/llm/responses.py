"""OpenAI's Responses."""

import json
from collections.abc import Iterator

from sessionspec.model.llm import PromptMessage, Tokens, Wire

from . import wire
from .wire import Json, NotUnderstood, Request, Response, event, halves, text_of


class Responses:
    """A request may name an earlier response or item in place of repeating it."""

    name: Wire = "responses"
    path = "/responses"

    def __init__(self) -> None:
        self._stored: dict[str, list[Json]] = {}  # The items that each id stands for.

    def read(self, body: Json) -> Request:
        if body.get("conversation"):
            raise NotUnderstood("it names a conversation that the provider would have to keep")
        items = [item for item in self._items(body) if item.get("type") != "reasoning"]
        if body.get("instructions"):
            items.insert(0, {"role": "system", "content": body["instructions"]})
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools") or ()]
        schema = wire.openai_schema((body.get("text") or {}).get("format") or {})
        return Request(wire.with_assistants_joined(map(_message, items)), tools, schema)

    def _items(self, body: Json) -> list[Json]:
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if previous := body.get("previous_response_id"):
            items = [{"type": "item_reference", "id": previous}, *items]
        return [each for item in items for each in self._resolved(item)]

    def _resolved(self, item: Json) -> list[Json]:
        if item.get("type") != "item_reference":
            return [item]
        if item["id"] not in self._stored:
            raise NotUnderstood(f"it refers to {item['id']!r}, which is no earlier response")
        return self._stored[item["id"]]

    def whole(self, body: Json, response: Response) -> Json:
        output, tokens = _output(response), response.tokens
        self._stored |= {item["id"]: [item] for item in output}
        self._stored[f"resp_{response.id}"] = self._items(body) + output
        return {
            "id": f"resp_{response.id}",
            "object": "response",
            "created_at": 1,
            "model": response.model,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": tokens.input + tokens.cached,
                "input_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": 0},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": tokens.input + tokens.cached + tokens.output,
            },
        }

    def events(self, body: Json, response: Response) -> Iterator[str]:
        for number, (name, data) in enumerate(_events(self.whole(body, response))):
            kind = f"response.{name}"
            yield event({"type": kind, "sequence_number": number, **data}, kind)

    def reported_early(self, tokens: Tokens) -> Tokens:
        return Tokens()

    def error(self, status: int, message: str, is_overflow: bool = False) -> Json:
        return wire.openai_error(status, message, is_overflow)


class Compaction(Responses):
    """The endpoint that turns a history into one opaque item."""

    path = "/responses/compact"

    def __init__(self, responses: Responses) -> None:
        self._stored = responses._stored

    def read(self, body: Json) -> Request:
        return super().read(body)._replace(is_for_a_summary=True)

    def whole(self, body: Json, response: Response) -> Json:
        item = {
            "type": "compaction",
            "id": f"cmp_{response.id}",
            "encrypted_content": response.text,
        }
        return super().whole(body, response) | {"object": "response.compaction", "output": [item]}


def _message(item: Json) -> PromptMessage:
    match item.get("type", "message"):
        case "message":
            return PromptMessage(wire.role_of(item), text_of(item["content"]))
        case "function_call":
            return PromptMessage("assistant", text_of(item["arguments"]), (item["call_id"],))
        case "function_call_output":
            return PromptMessage("tool", text_of(item["output"]), answers=item["call_id"])
        case "compaction":
            return PromptMessage("system", item["encrypted_content"])
    raise NotUnderstood(f"an item has the type {item['type']!r}")


def _output(response: Response) -> list[Json]:
    items: list[Json] = []
    if response.text is not None:
        part = {"type": "output_text", "text": response.text, "annotations": [], "logprobs": []}
        message = {"type": "message", "role": "assistant", "content": [part]}
        items.append(message | {"id": f"msg_{response.id}"})
    for number, call in enumerate(response.calls):
        function = {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}
        items.append({"type": "function_call", "id": f"fc_{response.id}_{number}", **function})
    return [item | {"status": "completed"} for item in items]


def _events(whole: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = whole | {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(whole["output"]):
        is_message = item["type"] == "message"
        empty: Json = {"content": []} if is_message else {"arguments": ""}
        added = item | empty | {"status": "in_progress"}
        yield "output_item.added", {"output_index": index, "item": added}
        for name, data in _text_events(item) if is_message else _call_events(item):
            yield name, {"item_id": item["id"], "output_index": index, **data}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}


def _text_events(message: Json) -> Iterator[tuple[str, Json]]:
    [part] = message["content"]
    yield "content_part.added", {"content_index": 0, "part": part | {"text": ""}}
    for piece in halves(part["text"]):
        yield "output_text.delta", {"content_index": 0, "delta": piece, "logprobs": []}
    yield "output_text.done", {"content_index": 0, "text": part["text"], "logprobs": []}
    yield "content_part.done", {"content_index": 0, "part": part}


def _call_events(call: Json) -> Iterator[tuple[str, Json]]:
    for piece in halves(call["arguments"]):
        yield "function_call_arguments.delta", {"delta": piece}
    yield "function_call_arguments.done", {"name": call["name"], "arguments": call["arguments"]}
