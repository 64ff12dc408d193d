"""Adapters for the variants of chat_server.py."""

import sys
from pathlib import Path

from sessionspec.properties.adapters.http import ClientError, Server

SCRIPT = Path(__file__).with_name("chat_server.py")


class Sound(Server):
    variant = "Sound"
    preload = ("http.server",)
    refusals = (ClientError,)

    def command(self, folder, port):
        return [sys.executable, SCRIPT, self.variant, folder, port]

    def create(self, id):
        self.request("POST", "create", id)
        return id

    def append(self, chat, messages):
        self.request("POST", "append", chat, json=messages)

    def read(self, chat):
        return self.request("POST", "read", chat)

    def delete(self, chat):
        self.request("POST", "delete", chat)

    def chats(self):
        return self.request("POST", "chats")


class CachesFirst(Sound):
    variant = "CachesFirst"


class HangsOnDelete(Sound):
    variant = "HangsOnDelete"


class Turns(Sound):
    append = read = None

    def send(self, chat, text):
        self.request("POST", "send", chat, json=text)
