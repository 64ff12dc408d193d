"""A toy store on Redis. Set SESSIONSPEC_REDIS_URL, then:

sessionspec check redis_adapter:Chats
"""

import json
from pathlib import Path
from typing import ClassVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sessionspec.properties.adapters.servers import RedisPrefix

# A script runs as one step, so no delete comes between the check and the writes.
APPEND = """
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 0 then return redis.error_reply('no such chat') end
for n = 2, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[n]) end
"""


class Chats:
    policy: ClassVar = {"sharing": ["threads", "processes"], "batch": "atomic"}

    def __init__(self, folder: Path) -> None:
        self.keys = RedisPrefix(folder)
        self.living = f"{self.keys.prefix}chats"
        # The next call reconnects. There is no retry: a write whose reply was lost has happened.
        self.db = redis.Redis.from_url(self.keys.url, retry=Retry(NoBackoff(), 0))

    def messages_key(self, chat: str) -> str:
        return f"{self.keys.prefix}messages:{chat}"

    def create(self, id: str) -> str:
        self.db.sadd(self.living, id)
        return id

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        values = [json.dumps(message, ensure_ascii=False) for message in messages]
        self.db.eval(APPEND, 2, self.living, self.messages_key(chat), chat, *values)

    def read(self, chat: str) -> list[dict[str, str]]:
        return [json.loads(value) for value in self.db.lrange(self.messages_key(chat), 0, -1)]

    def delete(self, chat: str) -> None:
        with self.db.pipeline(transaction=True) as both:
            both.srem(self.living, chat)
            both.delete(self.messages_key(chat))
            both.execute()

    def close(self) -> None:
        self.db.close()

    def dump_storage(self) -> dict[str, list[str]]:
        return self.keys.dump()

    def destroy_storage(self) -> None:
        self.keys.drop()
