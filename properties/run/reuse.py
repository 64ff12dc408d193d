"""Readies a server for another history, which must find it as good as empty."""

from sessionspec.model.answers import allows
from sessionspec.model.features.fields import WIDER_VALUES
from sessionspec.model.lifecycle import Delete
from sessionspec.model.state import State

from ..targets.reuse import STEM
from . import reads
from .driver import Driver


def clear_away(driver: Driver, state: State) -> bool:
    """Delete this history's chats. False if anything is left that the next could meet."""
    target = driver.target
    if not (state.is_open and driver.host.is_alive) or WIDER_VALUES.of(state):
        return False
    if not target.can("delete"):
        return _is_apart_by_its_ids(driver, state)
    if any(driver.perform(Delete(chat), state).has_failed for chat in state.chats):
        return False
    empty = target.empty_state(driver.config)
    answers = driver.observe(reads.plan(target.readings.values(), [empty]), 0).answers
    return all(allows(reads.expected(target, empty, read), seen) for read, seen in answers.items())


def _is_apart_by_its_ids(driver: Driver, state: State) -> bool:
    """The chats stay. So no read may span chats, and no later history may ask for their ids."""
    if not all(reading.is_of_a_chat for reading in driver.target.readings.values()):
        return False
    return state.policy.ids != "caller" or all(
        STEM.search(chat.id) for chat in state.chats.values()
    )
