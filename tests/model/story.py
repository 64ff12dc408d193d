"""A history in the making, on the model alone."""

from attrs import evolve

from sessionspec.model.answers import allows, nearest
from sessionspec.model.builtin.sweep import MARKS
from sessionspec.model.features.checkpoints import Checkpoint
from sessionspec.model.features.compaction import Rewrite
from sessionspec.model.features.grants import Grant
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen
from sessionspec.model.policy import Policy
from sessionspec.model.state import Message
from sessionspec.model.step import answer, step, why_not
from sessionspec.model.transcript import Append
from sessionspec.properties.features import FEATURES
from sessionspec.properties.search.loading import load_target

STORE = load_target("store")
FILES = (("notes.txt", "draft"),)
NOT_TEXT = "\ud800"


def policy_with(policy, **choices):
    """Of the general keys, and of those that features own."""
    of_features = {key: choices.pop(key) for key in choices.keys() & STORE.policy_keys.keys()}
    return evolve(policy, **choices, of_features={**policy.of_features, **of_features})


class Story:
    """It has the built-in store's policy and rules, and starts with the chat `a`, as `c_1`."""

    def __init__(self, first=Create, **policy):
        self.state = evolve(STORE.empty_state(), policy=policy_with(STORE.policy, **policy))
        self.do(first("a"), minted="c_1")

    def do(self, *operations, minted=""):
        """Each takes its most usual outcome, which must be a plain success."""
        for op in operations:
            outcome = step(self.state, op, minted)[0]
            assert outcome.result is None
            self.state = outcome.state
        return self

    def results(self, op):
        return [outcome.result for outcome in step(self.state, op, "c_99")]

    def idle_results(self, op):
        """Those of an operation that may change nothing."""
        assert all(outcome.state == self.state for outcome in step(self.state, op, "c_99"))
        return set(self.results(op))

    def refusal(self, op):
        [result] = self.idle_results(op)
        return result

    def ignores(self, op):
        return self.refusal(op) is None

    def why_not(self, op):
        return op.why_malformed() or why_not(self.state, op)

    def search(self, query, chat=None):
        [outcome] = step(self.state, Search(query, chat))
        assert outcome.state == self.state
        assert not outcome.result.may
        return nearest(outcome.result, None)

    def allowed(self, method, chat=None, *args):
        return answer(self.state, STORE.readings[method].answer, chat, *args)

    def allows(self, seen, *read):
        return allows(self.allowed(*read), seen)

    def read(self, *read):
        """The most usual answer."""
        return nearest(self.allowed(*read), None)

    @property
    def marks(self):
        return MARKS.of(self.state)

    def texts(self, chat):
        return [message.text for message in self.read("read", chat)]

    def is_granted(self, chat):
        return self.read("is_granted", chat, "shell", "lab")

    def fill(self, chat):
        self.do(say(chat, "secret"), grant(chat), spend(chat, 5))
        self.do(Checkpoint(chat, FILES), Select(chat, "dark"))

    def reuse_id(self):
        self.do(Delete("a"))
        self.do(Recreate("b", "a"), minted="c_1")


class Portable(Story):
    """It has the default policy and only the general rules. `a` is `chat_1`."""

    def __init__(self, *operations, **policy):
        rules = tuple(rule for feature in FEATURES for rule in feature.rules)
        self.state = evolve(
            STORE.empty_state(), policy=policy_with(Policy(), **policy), rules=rules
        )
        self.do(Reopen(), Create("a"), *operations, minted="c_1")


def say(chat, *texts, role="user"):
    return Append(chat, tuple(Message(text, role) for text in texts))


def rewrite(chat, text="summary", source=None):
    return Rewrite(chat, source or chat, (Message(text),))


def grant(chat):
    return Grant(chat, "shell", "lab")


def spend(chat, count, request="r1", **details):
    return RecordUsage(chat, request, input=count, **details)


def tokens(count):
    return {"input": count, "output": 0, "cache_read": 0, "cache_write": 0}
