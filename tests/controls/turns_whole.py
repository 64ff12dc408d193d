"""A correct async runtime that keeps nothing of a failed turn:  sessionspec check turns_whole:Chats

It speaks Anthropic's Messages, streamed. Each chat is one JSON file, replaced whole. A turn's
messages are saved together at its end, but its usage as each response arrives. A chat's turns wait
for one another, and a delete does not.
"""

import asyncio
import hashlib
import json
import os
import uuid
from collections import defaultdict
from typing import ClassVar
from urllib.parse import urlsplit

TOOLS = [{"name": "get_page", "input_schema": {"type": "object"}}]
COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
}


class NoSuchChat(Exception):
    pass


async def http(url, body=None):
    parts, content = urlsplit(url), json.dumps(body).encode() if body else b""
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    try:
        method = "POST" if body else "GET"
        head = f"{method} {parts.path} HTTP/1.1\r\nContent-Length: {len(content)}\r\n\r\n"
        writer.write(head.encode() + content)
        status, text = (await reader.readuntil(b"\r\n\r\n")).split()[1], b""
        while size := int(await reader.readuntil(b"\r\n"), 16):
            text += (await reader.readexactly(size + 2))[:-2]
    finally:
        writer.close()
    if status != b"200":
        raise RuntimeError(text.decode())
    return text.decode()


async def ask(messages):
    body = {"model": "m", "stream": True, "messages": messages, "tools": TOOLS}
    stream = await http(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body)
    events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")]
    blocks = [event["content_block"] for event in events if "content_block" in event]
    for index, block in enumerate(blocks):
        deltas = [e["delta"] for e in events if e.get("index") == index and "delta" in e]
        if block["type"] == "text":
            block["text"] = "".join(delta["text"] for delta in deltas)
        else:
            block["input"] = json.loads("".join(delta["partial_json"] for delta in deltas))
    return blocks, events[-2]["usage"]


class Chats:
    tool = "get_page"
    policy: ClassVar = {"context": "whole", "sharing": "tasks"}
    refusals = (NoSuchChat,)

    def __init__(self, folder):
        self.folder, self.locks = folder, defaultdict(asyncio.Lock)

    def _path(self, chat):
        return self.folder / f"{hashlib.sha256(repr(chat).encode()).hexdigest()}.json"

    def _load(self, chat, birth=None):
        path = self._path(chat)
        data = json.loads(path.read_text()) if path.exists() else None
        if data is None or birth not in (None, data["birth"]):
            raise NoSuchChat(chat)
        return data

    def _save(self, chat, data):
        draft = self.folder / "draft"
        draft.write_text(json.dumps(data))
        draft.replace(self._path(chat))

    def _start(self, chat, messages):
        if self._path(chat).exists():
            raise FileExistsError(chat)
        usage = dict.fromkeys(COUNTS, 0)
        self._save(chat, {"birth": uuid.uuid4().hex, "messages": messages, "usage": usage})
        return chat

    async def create(self, id):
        return self._start((None, id), [])

    async def create_for(self, owner, id):
        return self._start((owner, id), [])

    async def fork(self, chat, keep, id):
        return self._start((chat[0], id), self._load(chat)["messages"][:keep])

    async def delete(self, chat):
        (self.folder / "draft").unlink(missing_ok=True)
        self._path(chat).unlink(missing_ok=True)

    async def usage(self, chat):
        return self._load(chat)["usage"]

    async def close(self):
        pass

    async def send(self, chat, text):
        birth = self._load(chat)["birth"]
        async with self.locks[birth]:
            messages = [*self._load(chat, birth)["messages"], {"role": "user", "content": text}]
            while True:
                blocks, usage = await ask(messages)
                data = self._load(chat, birth)
                for ours, theirs in COUNTS.items():
                    data["usage"][ours] += usage[theirs]
                messages.append({"role": "assistant", "content": blocks})
                calls = [block for block in blocks if block["type"] == "tool_use"]
                self._save(chat, data if calls else data | {"messages": messages})
                if not calls:
                    return
                results = [await self._call(call) for call in calls]
                messages.append({"role": "user", "content": results})

    async def _call(self, call):
        page = await http(call["input"]["url"])
        return {"type": "tool_result", "tool_use_id": call["id"], "content": page}
