"""A toy runtime that is its own adapter:  sessionspec check minimal_runtime:Chats"""

from pathlib import Path

from openai import OpenAI


class Chats:
    def __init__(self, folder: Path) -> None:
        self.client, self.chats = OpenAI(), {}

    def create(self, id: str) -> str:
        self.chats.setdefault(id, [])
        return id

    def send(self, chat: str, text: str) -> None:
        messages = [*self.chats[chat], {"role": "user", "content": text}]
        response = self.client.chat.completions.create(model="gpt-5", messages=messages)
        self.chats[chat] = [*messages, response.choices[0].message]
