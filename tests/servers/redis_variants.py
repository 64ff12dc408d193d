"""The Redis example, each time with one thing changed."""

import os
from pathlib import Path

import redis
from redis_adapter import Chats


class LogsItsName(Chats):
    def __init__(self, folder):
        super().__init__(folder)
        with Path(os.environ["NAMES_LOG"]).open("a") as log:
            log.write(f"{self.keys.prefix}\n")


class KeepsTrash(Chats):
    def delete(self, chat):
        if values := self.db.lrange(self.messages_key(chat), 0, -1):
            self.db.rpush(f"{self.keys.prefix}trash", *values)
        super().delete(chat)


class RetriesBlindly(Chats):
    def append(self, chat, messages):
        try:
            super().append(chat, messages)
        except redis.ConnectionError:
            super().append(chat, messages)
