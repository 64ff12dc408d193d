"""A value that is derived from the transcript:  sessionspec check preview:Faulty"""

from toy_store import ToyStore

from sessionspec.properties.extend import Feature, State

LENGTH = 40
previews = Feature("previews")


@previews.read
def preview(state: State, chat: str) -> str:
    """How the last message begins, as a list of chats would show it."""
    messages = state.chats[chat].messages
    return messages[-1].text[:LENGTH] if messages else ""


class Sound(ToyStore):
    extensions = (previews,)
    tables = """CREATE TABLE IF NOT EXISTS previews (
        chat TEXT PRIMARY KEY REFERENCES chats ON DELETE CASCADE, text TEXT);"""

    def preview(self, chat: str) -> str:
        return "".join(self.column("SELECT text FROM previews WHERE chat = ?", chat))

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        with self.transaction():
            super().append(chat, messages)
            self.refresh(chat)

    def rewind(self, chat: str, count: int) -> None:
        with self.transaction():
            self.drop_last(chat, count)
            self.refresh(chat)

    def drop_last(self, chat: str, count: int) -> None:
        last = "SELECT rowid FROM messages WHERE chat = ? ORDER BY id DESC LIMIT ?"
        self.db.execute(f"DELETE FROM messages WHERE rowid IN ({last})", [chat, count])

    def refresh(self, chat: str) -> None:
        self.db.execute("DELETE FROM previews WHERE chat = ?", [chat])
        last = "SELECT text FROM messages WHERE chat = ? ORDER BY id DESC LIMIT 1"
        for text in self.column(last, chat):
            self.db.execute("INSERT INTO previews VALUES (?, ?)", [chat, text[:LENGTH]])


class Faulty(Sound):
    """Its preview still shows a message that a rewind has dropped."""

    def rewind(self, chat: str, count: int) -> None:
        self.drop_last(chat, count)
