"""Anthropic's Messages."""

import json
from collections.abc import Iterator

from attrs import evolve

from sessionspec.model.llm import PromptMessage, Tokens, Wire

from . import wire
from .wire import Json, Request, Response, event, halves, text_of


class Messages:
    name: Wire = "messages"
    path = "/messages"

    def read(self, body: Json) -> Request:
        system = [PromptMessage("system", text_of(body["system"]))] if body.get("system") else []
        blocks = [block for message in body["messages"] for block in _blocks(message)]
        tools = [tool["name"] for tool in body.get("tools") or ()]
        asked = (body.get("output_config") or {}).get("format") or {}
        return Request(wire.with_assistants_joined(system + blocks), tools, asked.get("schema"))

    def whole(self, body: Json, response: Response) -> Json:
        text = [] if response.text is None else [{"type": "text", "text": response.text}]
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
            for call in response.calls
        ]
        return {
            "id": f"msg_{response.id}",
            "type": "message",
            "role": "assistant",
            "model": response.model,
            "content": [*text, *calls],
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": _usage(response.tokens),
        }

    def events(self, body: Json, response: Response) -> Iterator[str]:
        early = _usage(self.reported_early(response.tokens))
        for name, data in _events(self.whole(body, response), early):
            yield event({"type": name, **data}, name)

    def reported_early(self, tokens: Tokens) -> Tokens:
        return evolve(tokens, output=min(tokens.output, 1))

    def error(self, status: int, message: str, is_overflow: bool = False) -> Json:
        kind = "api_error" if status >= 500 else "invalid_request_error"
        if is_overflow:
            message = "prompt is too long: 200001 tokens > 200000 maximum"
        return {"type": "error", "error": {"type": kind, "message": message}}


def _blocks(message: Json) -> Iterator[PromptMessage]:
    role, content = wire.role_of(message), message["content"]
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        match block["type"]:
            case "tool_use":
                yield PromptMessage(role, text_of(block["input"]), (block["id"],))
            case "tool_result":
                text = text_of(block.get("content"))
                yield PromptMessage("tool", text, answers=block["tool_use_id"])
            case _:
                yield PromptMessage(role, text_of(block))


def _usage(tokens: Tokens) -> Json:
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cached,
        "cache_creation_input_tokens": 0,
    }


def _events(whole: Json, early_usage: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = whole | {"content": [], "stop_reason": None, "usage": early_usage}
    yield "message_start", {"message": begun}
    for index, block in enumerate(whole["content"]):
        empty: Json = {"text": ""}
        if block["type"] == "text":
            deltas = [{"type": "text_delta", "text": piece} for piece in halves(block["text"])]
        else:
            empty, pieces = {"input": {}}, halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield "content_block_start", {"index": index, "content_block": block | empty}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield "message_delta", {"delta": ending, "usage": whole["usage"]}  # The counts are cumulative.
    yield "message_stop", {}
