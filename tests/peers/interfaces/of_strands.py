from strands.hooks import AgentInitializedEvent
from strands.session import FileSessionManager, SessionManager, SnapshotSessionManager
from strands.session.session_repository import SessionRepository
from strands.storage import LocalFileStorage
from watching import A, say, watch

from sessionspec.model.features.fields import SetField
from sessionspec.model.lifecycle import Delete, Reopen
from sessionspec.properties.adapters import strands
from sessionspec.properties.adapters.strands_features import AppendAndRedact

STORES = {SessionManager: [FileSessionManager], SessionRepository: [FileSessionManager]}
NOT_DRIVEN = {"They keep the state of a Graph or a Swarm, and not a chat.": "*_multi_agent"}
watch(STORES)


class Files(strands.Files):
    pass


class Snapshots(strands.Snapshots):
    pass


SAID = [A, say("a", "hello")]
REDACTED = [*SAID, AppendAndRedact("a", "secret")]
WHOLE = [*REDACTED, SetField("a", "topic", '"x"'), Reopen(look=True), say("a", "more"), Delete("a")]
SOUND = [(Files, None, WHOLE), (Snapshots, None, WHOLE), (Snapshots, "every-message", WHOLE)]


class HasNoSaveHook(Snapshots):
    class Manager(SnapshotSessionManager):
        def register_hooks(self, registry, **_):
            registry.add_callback(AgentInitializedEvent, lambda event: self.initialize(event.agent))

    def manager(self, chat_id):
        return self.Manager(chat_id, storage=LocalFileStorage(str(self.folder)))


class NeverUpdatesAMessage(Files):
    class Manager(FileSessionManager):
        def update_message(self, *_):
            pass

    def manager(self, chat_id):
        return self.Manager(chat_id, storage_dir=str(self.folder))


FAULTY = [(HasNoSaveHook, SAID, "read"), (NeverUpdatesAMessage, REDACTED, "read")]
