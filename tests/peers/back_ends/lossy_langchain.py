"""A history that loses the tool calls of a reply."""

from own_langchain import MyHistory, Sound


class WithoutToolCalls(MyHistory):
    def add_message(self, message):
        is_a_reply = message.type == "ai"
        super().add_message(message.model_copy(update={"tool_calls": []} if is_a_reply else {}))


class LosesToolCalls(Sound):
    kind = WithoutToolCalls
