"""A request that is sent again is a new sample, unless it is a retry."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from django.test import Client

from annotation.models import Label
from memory.store.models import Run
from memory.store.replays import newest_replay
from memory.store.search import search
from tests.support.installation import wait_for
from tests.support.model_server import Answer, call, error

RETRY = {"x-stainless-retry-count": "1"}
PORT = {"pages": [1], "goal": "Which port does svc-01x listen on?"}


def replies(agent):
    return [turn.messages[0].content for turn in agent.turns[1:]]


def test_each_request_is_a_sample_and_the_run_follows_the_one_taken(either_agent, upstream):
    agent, words = either_agent, ["Apple", "Berry", "Cherry"]
    agent.read_services(1)
    samples = [agent.ask(word) for word in words]
    assert [sample.content for sample in samples] == words
    assert replies(agent) == ["", "Cherry"]
    agent.go_on(samples[1])
    agent.messages.append({"role": "user", "content": "Go on."})
    agent.step("Done.")
    assert replies(agent) == ["", "Berry", "Done."]
    assert (Run.objects.count(), agent.run.message_count, agent.events("compaction")) == (1, 7, [])
    assert [each.turn for each in agent.events("intervention")] == [1, 2, 3]
    assert list(search(Run.objects.all(), "Cherry")[0]) == []


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("taken", [0, 1])
def test_recall_belongs_to_its_sample(agent, upstream, taken):
    agent.read_services(6)
    samples = [
        agent.ask(call("read", number=7)),
        agent.ask(call("memory", **PORT), call("read", number=7)),
    ]
    assert upstream.requests[-3] == upstream.requests[-2]
    agent.ask(call("read", number=7))
    agent.go_on(samples[taken])
    agent.step("Done.")
    live = newest_replay(agent.run)
    assert (len(agent.events("recall")), live.recall_count) == (taken, taken)
    assert (agent.run.turn_count, len(live.context_sizes)) == (8 + taken, 9 + taken)
    assert agent.turns[-2].tool_calls[0].id == samples[taken].tool_calls[0].id


def test_retry_of_a_sample_that_failed_is_not_given_an_earlier_one(agent):
    agent.ask("First.")
    assert agent.ask(extra_headers=RETRY).content == "First."
    with pytest.raises(openai.InternalServerError):
        agent.ask(error(500))
    assert agent.ask("Second.", extra_headers=RETRY).content == "Second."


def test_idempotency_key_names_the_sample(agent):
    for key in "ab":
        agent.ask(f"For {key}.", extra_headers={"Idempotency-Key": key})
    assert agent.ask(extra_headers={"Idempotency-Key": "a"}).content == "For a."


def test_reply_that_never_arrived_is_given_to_the_next_try_only(agent, upstream):
    ours, theirs = socket.socketpair()
    theirs.close()
    upstream.script("Lost.")
    with ours:
        Client(headers={"x-api-key": agent.token}).post(
            "/gateway/airline/run-1/v1/chat/completions",
            {"messages": agent.messages, **agent.options},
            "application/json",
            **{"gunicorn.socket": ours},
        )
    assert [agent.ask().content, agent.ask("Another.").content] == ["Lost.", "Another."]


def test_slow_first_try_does_not_displace_its_retry(agent, upstream):
    release = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(agent.ask, Answer("Slow.", hold=release))
        wait_for(lambda: upstream.requests)
        assert agent.ask("Quick.", extra_headers=RETRY).content == "Quick."
        release.set()
        slow.result()
    assert (replies(agent), agent.events("failure")) == (["Quick."], [])


def test_samples_sent_at_once_make_one_run(agent, upstream):
    upstream.script(*(f"Sample {number}." for number in range(5)))
    with ThreadPoolExecutor(5) as pool:
        samples = list(pool.map(lambda _: agent.ask(), range(5)))
    assert len({sample.content for sample in samples}) == 5
    agent.go_on(samples[3])
    agent.messages.append({"role": "user", "content": "Go on."})
    agent.step("Done.")
    assert (Run.objects.count(), replies(agent)) == (1, [samples[3].content, "Done."])


def test_turn_that_was_labelled_is_never_replaced(agent, reviewer, project):
    agent.ask("First.")
    Label.objects.create(project=project, run=agent.run, kind="no_pivot", body={}, author=reviewer)
    agent.ask("Second.")
    assert (Run.objects.count(), replies(agent)) == (2, ["First."])
