"""What ADK's services have beyond the common operations: apps, and ids of their own choosing."""

from typing import ClassVar

from attrs import frozen

from ..extend import Birth, Feature, OnChat, State

apps = Feature("apps")
generated_ids = Feature("generated ids")


@frozen
class UseOtherApp(OnChat):
    """Another app has a session of this user and id: it is created, written to and deleted."""

    when_late: ClassVar = None  # It borrows the chat's id, and does not write through its handle.

    def apply(self, state: State) -> State:
        return state


@frozen
class CreateWithGeneratedId(Birth):
    def id_in(self, state: State) -> None:
        return None


apps.operation(UseOtherApp)
generated_ids.operation(CreateWithGeneratedId)
