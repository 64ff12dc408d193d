from langgraph.checkpoint.memory import InMemorySaver

from sessionspec.properties.adapters.langgraph_graph import Graph


class Sound(Graph):
    close = None

    def connect(self, folder):
        return InMemorySaver()


class NeverDeletes(InMemorySaver):
    def delete_thread(self, thread_id):
        pass


class Faulty(Sound):
    def connect(self, folder):
        return NeverDeletes()
