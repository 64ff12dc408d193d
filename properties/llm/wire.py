"""What the providers' formats have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from sessionspec.model.llm import PromptMessage, Tokens, Wire

Json = dict[str, Any]


class NotUnderstood(Exception):
    """A request that the scripted LLM cannot read, so that no claim could be judged on it."""


class Request(NamedTuple):
    prompt: tuple[PromptMessage, ...]
    tools: list[str]
    schema: Json | None  # That of the JSON which it asks for in place of text.
    is_for_a_summary: bool = False


class Call(NamedTuple):
    id: str
    name: str
    arguments: Json


class Response(NamedTuple):
    id: str
    model: str
    text: str | None
    calls: list[Call]
    tokens: Tokens


class Format(Protocol):
    name: Wire
    path: str

    def read(self, body: Json) -> Request: ...

    def whole(self, body: Json, response: Response) -> Json: ...

    def events(self, body: Json, response: Response) -> Iterator[str]:
        """The stream. Its last three events end the response, and come after all of its content."""

    def reported_early(self, tokens: Tokens) -> Tokens:
        """The usage that a client can know of a stream that broke off."""

    def error(self, status: int, message: str, is_overflow: bool = False) -> Json: ...


def text_of(content: object) -> str:
    """Every string in a message's content, however its parts are nested."""
    if isinstance(content, Mapping):
        content = [value for key, value in content.items() if key != "type"]
    if isinstance(content, list):
        return " ".join(filter(None, map(text_of, content)))
    return content if isinstance(content, str) else ""


def role_of(message: Json) -> Any:
    role = "system" if message["role"] == "developer" else message["role"]
    if role not in ("system", "user", "assistant", "tool"):
        raise NotUnderstood(f"a message has the role {role!r}")
    return role


def with_assistants_joined(messages: Iterable[PromptMessage]) -> tuple[PromptMessage, ...]:
    """For a provider that takes an assistant's consecutive messages as one."""
    joined: list[PromptMessage] = []
    for message in messages:
        if joined and joined[-1].role == message.role == "assistant":
            last = joined.pop()
            text, calls = f"{last.text} {message.text}", last.calls + message.calls
            message = PromptMessage("assistant", text, calls)
        joined.append(message)
    return tuple(joined)


def halves(text: str) -> tuple[str, str]:
    """Two deltas. The cut falls within the planted word, so a client has to join them."""
    cut = max(len(text) - 14, 0)
    return text[:cut], text[cut:]


def event(data: Json, name: str | None = None) -> str:
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def openai_error(status: int, message: str, is_overflow: bool = False) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = "context_length_exceeded" if is_overflow else None
    if is_overflow:
        message = "This model's maximum context length is exceeded. Reduce the length."
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def openai_schema(asked: Json) -> Json | None:
    """That of a `response_format`, or of a `text.format`."""
    if asked.get("type") == "json_object":
        return {"type": "object", "properties": {"summary": {"type": "string"}}}
    schema: Json | None = asked.get("json_schema", asked).get("schema")
    return schema


def instance(schema: Json, text: str) -> object:
    """The least JSON value that fits the schema, with the text as its first string."""
    unused = [text]

    def fill(part: Json) -> object:
        if "$ref" in part:
            _, section, name = part["$ref"].split("/")
            return fill(schema[section][name])
        if choices := part.get("anyOf") or part.get("oneOf"):
            return fill(choices[0]) if unused else fill(choices[-1])
        if "enum" in part:
            return part["enum"][0]
        kind = part["type"][0] if isinstance(part.get("type"), list) else part.get("type")
        if kind == "object":
            return {key: fill(each) for key, each in part.get("properties", {}).items()}
        if kind == "string":
            return unused.pop() if unused else ""
        least: Json = {"array": [], "integer": 0, "number": 0, "boolean": False}
        return least.get(str(kind))

    return fill(schema)
