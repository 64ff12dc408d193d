"""A small agent on the built-in store, so that the built-in target has turns to check.

It stores each message as it comes, and summarises a chat that has grown long.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, IncompleteRead
from typing import Any, Literal
from urllib.parse import urlsplit

from sessionspec.store import Handle, Message, Request, StaleSnapshot, Store, Tokens

Json = dict[str, Any]
Purpose = Literal["turn", "compaction"]

TOOL = "fetch"
PARAMETERS = {"type": "object", "properties": {"url": {"type": "string"}}}
MODEL = "scripted"
LONG_CHAT = 6  # Messages.
NO_RESULT = "The call did not finish."


class RequestFailed(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"status {status}: {body}")
        self.status = status


class TurnLoop:
    def __init__(self, store: Store) -> None:
        self.store = store

    def send(self, chat: Handle, text: str) -> None:
        self.compact(chat)
        messages = self.history(chat)

        def add(message: Message) -> None:
            self.save(chat, message)
            messages.append(message)

        add(Message("user", text))
        while True:
            add(reply := self.ask(chat, list(self.paired(messages)), "turn"))
            if not (calls := _calls(reply)):
                return
            for call in calls:
                page = _http(json.loads(call["function"]["arguments"])["url"])
                add(Message("tool", page, {"tool_call_id": call["id"]}))

    def history(self, chat: Handle) -> list[Message]:
        return self.store.read(chat)

    def save(self, chat: Handle, message: Message) -> None:
        self.store.append(chat, message)

    def paired(self, messages: Sequence[Message]) -> Iterator[Message]:
        """Each call with its result. A failed turn leaves none, and a rival may intervene."""
        results = {_data(each)["tool_call_id"]: each for each in messages if each.role == "tool"}
        for message in messages:
            if message.role != "tool":
                yield message
            for call in _calls(message):
                no_result = Message("tool", NO_RESULT, {"tool_call_id": call["id"]})
                yield results.get(call["id"], no_result)

    def compact(self, chat: Handle) -> None:
        snapshot = self.store.snapshot(chat)
        if len(snapshot.messages) < LONG_CHAT:
            return
        old = "\n".join(f"{each.role}: {each.text}" for each in self.summarised(snapshot.messages))
        summary = self.ask(chat, [Message("user", f"Summarise this.\n{old}")], "compaction")
        with suppress(StaleSnapshot):  # Another turn has written, and the next will try again.
            self.store.rewrite(chat, snapshot, Message("system", summary.text))

    def summarised(self, messages: Sequence[Message]) -> Sequence[Message]:
        return messages

    def ask(self, chat: Handle, messages: Sequence[Message], purpose: Purpose) -> Message:
        prompt = [{"role": each.role, "content": each.text, **_data(each)} for each in messages]
        body: Json = {"model": MODEL, "messages": prompt}
        if purpose == "turn":
            body["tools"] = [
                {"type": "function", "function": {"name": TOOL, "parameters": PARAMETERS}}
            ]
        response = self.post(body)
        said, usage = response["choices"][0]["message"], response["usage"]
        cached = usage["prompt_tokens_details"]["cached_tokens"]
        tokens = Tokens(usage["prompt_tokens"] - cached, usage["completion_tokens"], cached)
        calls = said.get("tool_calls", [])
        self.book(chat, Request(response["id"], MODEL, tokens, purpose), [c["id"] for c in calls])
        return Message("assistant", said["content"] or "", {"tool_calls": calls} if calls else None)

    def post(self, body: Json) -> Any:
        """It tries again, once, after an error of the server or a broken connection."""
        url = f"{os.environ['SESSIONSPEC_LLM_URL']}/chat/completions"
        try:
            return json.loads(_http(url, body))
        except (IncompleteRead, RequestFailed) as error:
            if isinstance(error, RequestFailed) and error.status < 500:
                raise
        return json.loads(_http(url, self.again(body)))

    def again(self, body: Json) -> Json:
        return body

    def book(self, chat: Handle, request: Request, calls: Sequence[str]) -> None:
        self.store.record_usage(chat, request, calls)


def _data(message: Message) -> Json:
    return message.data if isinstance(message.data, dict) else {}


def _calls(message: Message) -> list[Json]:
    return list(_data(message).get("tool_calls", ()))


def _http(url: str, body: Json | None = None) -> str:
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        content = body and json.dumps(body).encode()
        connection.request("POST" if body else "GET", parts.path, content or None)
        response = connection.getresponse()
        text = response.read().decode()
    if response.status != 200:
        raise RequestFailed(response.status, text)
    return text
