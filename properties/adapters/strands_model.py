"""Strands' model for OpenAI's Chat Completions."""

from typing import Any

from openai import DefaultAsyncHttpxClient
from strands.models.openai import OpenAIModel

from .turns import MODEL, client_options, preload

preload("openai.resources.chat")


class _KeptOpen(DefaultAsyncHttpxClient):  # type: ignore[misc]
    """Strands makes a client from the same arguments for each request, and then closes it."""

    async def aclose(self) -> None:
        pass


def model(is_streamed: bool) -> Any:
    """Early releases always ask the provider for a stream."""
    can_choose = "stream" in OpenAIModel.OpenAIConfig.__annotations__
    options = {"stream": is_streamed} if can_choose else {}
    return OpenAIModel(client_args=client_options(_KeptOpen), model_id=MODEL, **options)
