"""A sound runtime in a dozen small methods, and the faults and habits that tests give it."""

import asyncio
import json
import os
import urllib.request
from typing import ClassVar

from sessionspec.model.features.turns import Send
from sessionspec.model.llm import Round

CALLS, FAILS, DOWN = Round(("works",)), Round(("fails",)), Round(error="lasting")


def turn(chat, number, *script):
    return Send(chat, f"turn {number}", script)


def turns(chat, count):
    return [turn(chat, number + 1) for number in range(count)]


def http(url, body=None):
    with urllib.request.urlopen(url, body and json.dumps(body).encode()) as response:
        return response.read().decode()


class Sound:
    """It saves a turn at its end. Its handles are ids, and its one file holds every chat."""

    tool = "fetch"

    def __init__(self, folder):
        self.file = folder / "chats.json"
        self.chats = json.loads(self.file.read_text()) if self.file.exists() else {}

    def flush(self):
        self.file.write_text(json.dumps(self.chats))

    def close(self):
        pass

    def create(self, id):
        self.chats.setdefault(id, {"messages": [], "input": 0})
        self.flush()
        return id

    def create_for(self, owner, id):
        return Sound.create(self, f"{owner} {id}")

    def fork(self, chat, keep, id):
        self.chats[id] = {"messages": self.chats[chat]["messages"][:keep], "input": 0}
        return id

    def clear_chat(self, chat):
        self.chats[chat]["messages"] = []

    def delete(self, chat):
        self.chats.pop(chat, None)
        self.flush()

    def usage(self, chat):
        return {"input": self.chats[chat]["input"]}

    def send(self, chat, text):
        held, new = self.chats[chat], [{"role": "user", "content": text}]
        earlier = self.history(chat)
        while new[-1]["role"] != "assistant":
            new.append(self.ask(held, self.prompt(earlier, new), self.tool))
            self.saw(held, new)
            for call in new[-1].get("tool_calls", ()):
                page = http(json.loads(call["function"]["arguments"])["url"])
                new.append({"role": "tool", "tool_call_id": call["id"], "content": page})
        self.save(chat, held, earlier, new)
        self.flush()

    def history(self, chat):
        return list(self.chats[chat]["messages"])

    def prompt(self, earlier, new):
        return earlier + new

    def saw(self, held, new):
        pass

    def save(self, chat, held, earlier, new):
        held["messages"] += new

    def ask(self, held, messages, tool=None):
        body = {"model": "m", "messages": messages}
        if tool:
            body["tools"] = [{"type": "function", "function": {"name": tool}}]
        url = os.environ["SESSIONSPEC_LLM_URL"] + "/chat/completions"
        response = json.loads(http(url, body))
        self.book(held, response["usage"], is_a_step=bool(tool))
        self.flush()
        return response["choices"][0]["message"]

    def book(self, held, usage, is_a_step):
        held["input"] += usage["prompt_tokens"]


def with_prompt(prompt, **policy):
    return type("Chats", (Sound,), {"prompt": staticmethod(prompt), "policy": policy})


def variant(base=Sound, **members):
    return type("Chats", (base,), members)


class Summarises(Sound):
    """Before each turn, it puts a summary in the place of all that came before."""

    policy: ClassVar = {"context": "summarised"}

    def given(self, messages):
        return messages

    def history(self, chat):
        held = self.chats[chat]
        if held["messages"]:
            request = {"role": "user", "content": json.dumps(self.given(held["messages"]))}
            held["messages"] = [self.ask(held, [request]) | {"role": "system"}]
        return list(held["messages"])


class SavesCallsAtOnce(Sound):
    def saw(self, held, new):
        held["messages"] = [each for each in held["messages"] if each not in new] + new
        self.flush()

    def save(self, chat, held, earlier, new):
        pass


class CachesById(Sound):
    def __init__(self, folder):
        super().__init__(folder)
        self.agents = {}

    def history(self, chat):
        return self.agents.get(chat.split()[-1]) or super().history(chat)

    def save(self, chat, held, earlier, new):
        self.agents[chat.split()[-1]] = held["messages"] = earlier + new


class ForgetsItsWindow(Sound):
    """It loads only the last turn when it starts, and keeps all that follow."""

    def __init__(self, folder):
        super().__init__(folder)
        for held in self.chats.values():
            held["messages"] = held["messages"][-2:]


class Forgetful(Sound):
    def history(self, chat):
        return []


class BillsTwice(Sound):
    def book(self, held, usage, is_a_step):
        held["input"] += 2 * usage["prompt_tokens"]


class Threaded(Sound):
    """Its turns run in threads, and so can overlap. One that is cancelled runs on."""

    policy: ClassVar = {"sharing": "tasks", "context": "whole"}

    async def send(self, chat, text):
        await asyncio.to_thread(super().send, chat, text)


class CancelLeavesACall(SavesCallsAtOnce):
    """A tool's error becomes its result, but a cancelled call gets none."""

    async def send(self, chat, text):
        held, new = self.chats[chat], [{"role": "user", "content": text}]
        earlier = self.history(chat)
        while new[-1]["role"] != "assistant":
            new.append(await asyncio.to_thread(self.ask, held, earlier + new, self.tool))
            self.saw(held, new)
            for call in new[-1].get("tool_calls", ()):
                fetching = asyncio.to_thread(http, json.loads(call["function"]["arguments"])["url"])
                [page] = await asyncio.gather(fetching, return_exceptions=True)
                new.append({"role": "tool", "tool_call_id": call["id"], "content": str(page)})
                self.saw(held, new)
