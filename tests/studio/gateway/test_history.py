import json

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from memory.transcript import split_turns
from studio.gateway.protocol.chat import ChatCompletions
from studio.gateway.protocol.history import Held, Ledger, follow
from studio.gateway.protocol.request import AgentRequest, meaning_of

CHAT = ChatCompletions()
ROLES = {"s": "system", "u": "user", "a": "assistant"}


def history(words):
    """`u:task a:1` is a user's message and then an agent's."""
    return [{"role": ROLES[word[0]], "content": word[2:]} for word in words.split()]


class Run:
    def __init__(self, words, reply=None):
        self.ledger, self.messages = Ledger(), []
        self.send(history(words))
        if reply:
            given = Held("", meaning_of(CHAT.read([reply])), len(self.messages))
            self.ledger = replace(self.ledger, held=(*self.ledger.held, given))
            self.messages.append(CHAT.read([reply]))

    def send(self, messages):
        sent = AgentRequest(CHAT, json.dumps({"messages": messages}).encode())
        followed = follow(self.ledger, sent, split_turns(self.messages))
        self.ledger = followed.ledger
        self.messages += followed.added
        made = followed.compaction
        added = [message.content for message in followed.added]
        return added, made and (made.first_turn, made.last_turn, made.summary)


def after_three_turns():
    return Run("s:rules u:task a:1 u:one a:2 u:two", history("a:3")[0])


def test_reply_may_come_back_as_a_client_stores_it():
    def calling(arguments, **fields):
        made = {"id": "c", "function": {"name": "f", "arguments": arguments}}
        return {"role": "assistant", "tool_calls": [made], **fields}

    run = Run("u:task", calling('{"a":1,"b":2}', content="<think>Hm</think> Go", reasoning="Hm"))
    echoed = calling('{"b": 2, "a": 1}', content=[{"type": "text", "text": "Go"}], refusal=None)
    assert run.send([*history("u:task"), echoed, *history("u:ok")]) == (["ok"], None)


def test_call_whose_defaults_the_client_filled_in_is_no_compaction():
    def calling(arguments):
        made = {"id": "c", "function": {"name": "edit", "arguments": arguments}}
        return {"role": "assistant", "tool_calls": [made]}

    run, echoed = Run("u:task", calling('{"a":1}')), calling('{"a":1,"all":false}')
    assert run.send([*history("u:task"), echoed, *history("u:ok")]) == (["ok"], None)


def test_sliding_window_drops_the_oldest_turn():
    sent = history("s:rules u:task a:2 u:two a:3 u:three")
    assert after_three_turns().send(sent) == (["three"], (1, 1, ""))


def test_summary_in_place_of_everything_is_kept_as_a_harness_message():
    run = after_three_turns()
    assert run.send(history("s:rules u:summary")) == (["summary"], (1, 3, "summary"))
    assert run.messages[-1].from_harness


def test_old_result_that_was_elided_is_a_compaction_once():
    run, elided = after_three_turns(), "s:rules u:task a:1 u:omitted a:2 u:two a:3 u:three"
    assert run.send(history(elided)) == (["three"], (1, 1, "omitted"))
    assert run.send(history(f"{elided} u:more")) == (["more"], None)


def test_reply_that_the_agent_threw_away_stays_in_the_run():
    run = after_three_turns()
    sent = history("s:rules u:task a:1 u:one a:2 u:two u:malformed")
    assert run.send(sent) == (["malformed"], (3, 3, ""))
    assert [message.content for message in run.messages[-2:]] == ["3", "malformed"]


def test_reworded_reply_is_not_a_second_turn():
    sent = history("s:rules u:task a:1 u:one a:2 u:two a:3! u:three")
    assert after_three_turns().send(sent) == (["three"], (3, 3, "3!"))


def test_changed_system_prompt_drops_no_turn():
    sent = history("s:newer u:task a:1 u:one a:2 u:two a:3 u:three")
    assert after_three_turns().send(sent) == (["three"], (0, 0, "newer"))


words = st.lists(st.sampled_from(["s:r", "u:x", "u:y", "a:1", "a:2"]), min_size=1, max_size=8)


@given(st.lists(words.map(" ".join), min_size=2, max_size=5))
def test_any_rewriting_keeps_order_loses_no_text_and_settles(requests):
    run, summaries = Run(requests[0]), ""
    for request in requests[1:]:
        _, compaction = run.send(history(request))
        summaries += compaction[2] if compaction else ""
        positions = [held.position for held in run.ledger.held if held.position is not None]
        assert positions == sorted(set(positions))
        known = summaries + "".join(message.content for message in run.messages)
        assert all(message["content"] in known for message in history(request))
        assert run.send(history(request)) == ([], None)
