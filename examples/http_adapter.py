"""The store behind http_server.py:  sessionspec check http_adapter:Chats"""

import sys
from pathlib import Path

from sessionspec.properties.adapters.http import Server


class Chats(Server):
    database = "chats.db"

    def command(self, folder, port):
        script = Path(__file__).with_name("http_server.py")
        return [sys.executable, script, folder / self.database, port]

    def create(self, id):
        self.request("PUT", "chats", id)
        return id

    def append(self, chat, messages):
        self.request("POST", "chats", chat, "messages", json=messages)

    def read(self, chat):
        return self.request("GET", "chats", chat, "messages")

    def delete(self, chat):
        self.request("DELETE", "chats", chat)

    def chats(self):
        return self.request("GET", "chats")
