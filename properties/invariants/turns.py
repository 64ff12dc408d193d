"""Whole turns, judged on the requests that the scripted LLM received."""

from collections.abc import Iterator

from attrs import evolve

from sessionspec.model.features.prompts import Words
from sessionspec.model.features.turns import RECORDS, TURNS
from sessionspec.model.llm import Exchange, users_word

from ..observe.step import Failure, Step
from .invariant import invariant
from .requests import Requests

# The keys of `evidence` for a turn that follows a restart.
WITHOUT_RESTARTS = "without restarts"  # The state after the same turn, in a history with none.
BY_A_NEW_PROCESS = "by a new process"


def _follows_a_completed_turn(step: Step) -> bool:
    return any(each.steps and each.due_of_earlier_turns for each in Requests.of(step))


@invariant("send", is_tested_by=_follows_a_completed_turn)
def prompt_matches_history(step: Step) -> Iterator[Failure]:
    """A turn's request has its chat's words in order, each at most once, and all that are due.

    Why: the prompt is the read that matters. It comes through every cache, window and repair
    between the storage and the provider, and nobody sees what the LLM was not told.

    The new text is due, and so is the last turn's reply if that turn completed. Under
    context="whole" every completed turn is. Under "summarised" every completed turn's text and
    reply are, or a summary that was made of them.

    Not claimed: anything of text that the runtime wraps around the words, or adds. Of a turn that
    failed, any part may stay. A request for a title or a summary is not judged.

    Broken by: a = create(); send(a, "one"); send(a, "two"); the request lacks the reply to "one".
    """
    for requests in Requests.of(step):
        if requests.has_returned_unasked:
            question = f"the request of {requests.text}"
            last = requests.exchanges[-1].prompt if requests.exchanges else ()
            sent = requests.said_in(last)
            due = requests.lines([*sent, users_word(requests.text)])
            yield Failure("prompt", question, due, requests.lines(sent), is_harmless=True)
        for candidates in requests.steps:
            wrongs = [list(_wrong_with(requests, each)) for each in candidates]
            if all(wrongs):
                yield wrongs[-1][0]


def _wrong_with(requests: Requests, exchange: Exchange) -> Iterator[Failure]:
    words, turns = requests.words, requests.turns
    sent = requests.words_in(exchange.prompt)
    ours = requests.own_words_in(exchange.prompt)
    cleared = words.cleared(ours, turns)
    missing = words.missing(sent, requests.due(exchange))
    repeated = words.repeated(ours)
    is_misplaced = bool(words.misplaced(ours, turns))
    if cleared or missing or repeated or is_misplaced:
        shown = requests.said_in(exchange.prompt)
        due = words.in_order([word for word in shown if word not in cleared] + missing, turns)
        yield requests.failure("prompt", exchange, requests.lines(due), requests.lines(shown))


def _has_a_call(step: Step) -> bool:
    """Whether a request had one, or might have had one that an earlier turn left."""
    return any(each.exchanges and each.has_calls for each in Requests.of(step))


@invariant("send", "tool", is_tested_by=_has_a_call)
def tool_calls_are_paired(step: Step) -> Iterator[Failure]:
    """In a request, each tool call is followed by its result, and each result follows its call.

    Why: a provider refuses anything else. A chat that is stored with a call and no result is
    refused at every later turn, and so is dead for good.

    Not claimed: how a runtime mends such a chat: it may drop the call, or make up a result. In
    OpenAI's Responses, other items may come between a call and its result.

    Broken by: a = create(); send(a, "one") whose tool fails; send(a, "two"); the request has the
    call alone.
    """
    for requests in Requests.of(step):
        for exchange in requests.exchanges:
            if (mended := exchange.paired) != list(exchange.prompt):
                due, sent = requests.messages(mended), requests.messages(exchange.prompt)
                yield requests.failure("calls", exchange, due, sent)


def no_request_holds_another_chats_words(step: Step) -> Iterator[Failure]:
    """No request to the LLM holds a word of a dead chat or of another chat. Under
    memory="owner", it may hold those of its owner's other chats."""
    return _leaks(step, of_another_owner=False)


def no_transcript_holds_another_chats_turn(step: Step) -> Iterator[Failure]:
    """Nor does a chat's transcript hold a word of another chat's turn."""
    for read, seen in step.answers("read") if RECORDS.of(step.after) else ():
        if read in step.unexplained:
            words, turns = Words(step.after), TURNS.of(step.after, str(read.chat))
            if words.foreign(words.within(m.text for m in seen), turns):
                yield step.wrong_answer(read)


def no_request_holds_another_owners_words(step: Step) -> Iterator[Failure]:
    """No request to the LLM holds a word of another owner."""
    return _leaks(step, of_another_owner=True)


def _leaks(step: Step, of_another_owner: bool) -> Iterator[Failure]:
    for requests in Requests.of(step):
        for exchange in requests.exchanges:
            if not (foreign := requests.foreign_in(exchange)):
                continue
            if any(map(requests.is_another_owners, foreign)) == of_another_owner:
                said = requests.said_in(exchange.prompt, also=foreign)
                sent = said if set(said) & set(foreign) else said + foreign  # As a call alone.
                due = [word for word in sent if word not in foreign]
                yield requests.failure(
                    "prompt", exchange, requests.lines(due), requests.lines(sent)
                )


def a_restart_changes_no_request(step: Step) -> Iterator[Failure]:
    """A restart between two turns does not change which words the next request has. The history
    is played again without its restarts, and the two are compared."""
    if (unrestarted := step.evidence.get(WITHOUT_RESTARTS)) is None:
        return
    for ours in Requests.of(step):
        theirs = evolve(ours, words=Words(unrestarted))
        if not all(each.steps and len(each.steps[0]) == 1 for each in (ours, theirs)):
            continue  # There is no telling which request was the turn's own.
        [request], [other] = ours.steps[0], theirs.steps[0]
        sent, due = ours.said_in(request.prompt), theirs.said_in(other.prompt)
        placed = _placed(ours.words) & _placed(theirs.words)
        if placed.intersection(sent) != placed.intersection(due):
            yield ours.failure("prompt", request, theirs.lines(due), ours.lines(sent))


def _placed(words: Words) -> set[str]:
    """All but titles and summaries, which need not be asked for at the same times."""
    return {word for word, about in words.known.items() if about.position is not None}


def follows_a_dead_chats_turn(step: Step) -> bool:
    """Whether a turn was run under the id of a dead chat that had had one."""
    had_turns = {chat.id for chat in step.after.dead.values() if TURNS in chat.slots}
    living = (step.after.chats.get(each.context.chat) for each in Requests.of(step) if each.steps)
    return any(chat and chat.id in had_turns for chat in living)


def follows_another_owners_turn(step: Step) -> bool:
    chats = [*step.after.chats.values(), *step.after.dead.values()]
    return has_a_request(step) and len({chat.owner for chat in chats if TURNS in chat.slots}) > 1


def has_a_request(step: Step) -> bool:
    return any(each.steps for each in Requests.of(step))
