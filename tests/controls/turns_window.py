"""A correct runtime with a window, and no policy:  sessionspec check turns_window:Chats

It speaks OpenAI's Responses, and wraps the user's text. It stores each item as it comes, tells the
LLM of a tool's error, and sends only the last two turns. It asks for a title before a chat's first
turn, and puts that in the instructions. `WithoutTools` offers no tool, so its request for a title
looks like a step of the turn.
"""

import json
import os
import sqlite3
import urllib.error
import urllib.request
from typing import ClassVar

SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS chats (
    id TEXT PRIMARY KEY, title TEXT, input DEFAULT 0, output DEFAULT 0);
CREATE TABLE IF NOT EXISTS items (
    n INTEGER PRIMARY KEY, chat TEXT REFERENCES chats ON DELETE CASCADE, item TEXT);
"""
TURNS_SENT = 2


def http(url, body=None):
    with urllib.request.urlopen(url, body and json.dumps(body).encode()) as response:
        return response.read().decode()


class Chats:
    database = "chats.db"
    tool = "browse"

    def __init__(self, folder):
        self.url = os.environ["SESSIONSPEC_LLM_URL"]
        self.db = sqlite3.connect(folder / self.database)
        self.db.executescript(SCHEMA)

    def _write(self, sql, *values):
        with self.db:
            self.db.execute(sql, values)

    def create(self, id):
        self._write("INSERT INTO chats (id) VALUES (?)", id)
        return id

    def delete(self, chat):
        self._write("DELETE FROM chats WHERE id = ?", chat)

    def clear_chat(self, chat):
        self._write("DELETE FROM items WHERE chat = ?", chat)

    def close(self):
        self.db.close()

    def usage(self, chat):
        [row] = self.db.execute("SELECT input, output FROM chats WHERE id = ?", [chat])
        return dict(zip(("input", "output"), row, strict=True))

    def send(self, chat, text):
        [(title,)] = self.db.execute("SELECT title FROM chats WHERE id = ?", [chat])
        if title is None:
            [item] = self._ask(chat, input=f"Give a title to: {text}")
            title = item["content"][0]["text"]
            self._write("UPDATE chats SET title = ? WHERE id = ?", title, chat)
        self._add(chat, {"role": "user", "content": f"<message>\n{text}\n</message>"})
        tools = [{"type": "function", "name": self.tool}] if self.tool else []
        while True:
            items = self._ask(chat, instructions=title, input=self._window(chat), tools=tools)
            for item in items:
                self._add(chat, item)
            if not (calls := [item for item in items if item["type"] == "function_call"]):
                return
            for call in calls:
                self._add(chat, self._result(call))

    def _add(self, chat, item):
        self._write("INSERT INTO items VALUES (NULL, ?, ?)", chat, json.dumps(item))

    def _window(self, chat):
        """A call whose result was never stored is left out."""
        rows = self.db.execute("SELECT item FROM items WHERE chat = ? ORDER BY n", [chat])
        items = [json.loads(item) for (item,) in rows]
        answered = {item["call_id"] for item in items if "output" in item}
        items = [item for item in items if item.get("call_id") in {None, *answered}]
        starts = [n for n, item in enumerate(items) if item.get("role") == "user"]
        return items[starts[-TURNS_SENT:][0] :]

    def _ask(self, chat, **body):
        response = json.loads(http(f"{self.url}/responses", {"model": "m", **body}))
        counts = response["usage"]["input_tokens"], response["usage"]["output_tokens"]
        booking = "UPDATE chats SET input = input + ?, output = output + ? WHERE id = ?"
        self._write(booking, *counts, chat)
        return response["output"]

    def _result(self, call):
        url = json.loads(call["arguments"])["url"]
        try:
            output = http(url)
        except urllib.error.HTTPError as error:
            output = f"{url} gave {error}"
        return {"type": "function_call_output", "call_id": call["call_id"], "output": output}


class WithoutTools(Chats):
    tool = None


class SavedByClose(Chats):
    """Its database is in memory, and a close replaces the file."""

    database = None
    policy: ClassVar = {"durability": "close"}

    def __init__(self, folder):
        self.url = os.environ["SESSIONSPEC_LLM_URL"]
        self.path, self.draft = folder / "chats.sql", folder / "chats.draft"
        self.draft.unlink(missing_ok=True)
        self.db = sqlite3.connect(":memory:")
        if self.path.exists():
            self.db.executescript(self.path.read_text())
        self.db.executescript(SCHEMA)

    def close(self):
        self.draft.write_text("\n".join(self.db.iterdump()))
        self.db.close()
        self.draft.replace(self.path)
