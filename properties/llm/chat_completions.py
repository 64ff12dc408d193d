"""OpenAI's Chat Completions."""

import json
from collections.abc import Iterator

from sessionspec.model.llm import PromptMessage, Tokens, Wire

from . import wire
from .wire import Call, Json, Request, Response, event, halves, text_of


class ChatCompletions:
    name: Wire = "chat-completions"
    path = "/chat/completions"

    def read(self, body: Json) -> Request:
        tools = [tool[tool["type"]]["name"] for tool in body.get("tools") or ()]
        schema = wire.openai_schema(body.get("response_format") or {})
        return Request(tuple(map(_message, body["messages"])), tools, schema)

    def whole(self, body: Json, response: Response) -> Json:
        message: Json = {"role": "assistant", "content": response.text, "refusal": None}
        if response.calls:
            message["tool_calls"] = [
                _call(each, json.dumps(each.arguments)) for each in response.calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(response)}
        return _head(response, "chat.completion") | {"choices": [choice], "usage": _usage(response)}

    def events(self, body: Json, response: Response) -> Iterator[str]:
        head = _head(response, "chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> str:
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return event(head | {"choices": [choice]})

        yield chunk({"role": "assistant", "content": None if response.text is None else ""})
        for piece in halves(response.text) if response.text else ():
            yield chunk({"content": piece})
        for index, call in enumerate(response.calls):
            yield chunk({"tool_calls": [{"index": index} | _call(call, "")]})
            for piece in halves(json.dumps(call.arguments)):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, _finish_reason(response))
        # The provider bills a stream in any case, and tells only a client that asks.
        asks_for_usage = (body.get("stream_options") or {}).get("include_usage")
        yield event(head | {"choices": [], "usage": _usage(response)}) if asks_for_usage else ""
        yield "data: [DONE]\n\n"

    def reported_early(self, tokens: Tokens) -> Tokens:
        return Tokens()

    def error(self, status: int, message: str, is_overflow: bool = False) -> Json:
        return wire.openai_error(status, message, is_overflow)


def _message(message: Json) -> PromptMessage:
    role, calls = wire.role_of(message), message.get("tool_calls") or []
    text = text_of([message.get("content"), *(call["function"]["arguments"] for call in calls)])
    answers = message["tool_call_id"] if role == "tool" else None
    return PromptMessage(role, text, tuple(call["id"] for call in calls), answers)


def _head(response: Response, kind: str) -> Json:
    return {"id": f"chatcmpl-{response.id}", "object": kind, "created": 1, "model": response.model}


def _call(call: Call, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish_reason(response: Response) -> str:
    return "tool_calls" if response.calls else "stop"


def _usage(response: Response) -> Json:
    tokens = response.tokens
    return {
        "prompt_tokens": tokens.input + tokens.cached,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.input + tokens.cached + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cached},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }
