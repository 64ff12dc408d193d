"""The Hypothesis state machines. Their rules only choose operations: the runner judges them."""

from .base import SessionMachine
from .everything import Everything
from .focused import Identity, Inheritance, Usage
from .processes import Processes

__all__ = ["MACHINES", "SessionMachine"]

MACHINES: dict[str, type[SessionMachine]] = {
    "everything": Everything,
    "identity": Identity,
    "inheritance": Inheritance,
    "usage": Usage,
    "processes": Processes,
}
