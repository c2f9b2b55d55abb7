"""One URL serves an agent, its side calls, its sub-agents and its later runs."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from memory.store.models import Run
from memory.store.turns import load_turns
from studio.gateway.models import LiveRun
from studio.gateway.protocol.history import Ledger
from studio.gateway.protocol.samples import LatestRequest
from tests.support.model_server import call

SUMMARY = "Two services were read, on ports 8101 and 8102."


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def aside(agent, messages, answer, **options):
    agent.upstream.script(answer)
    agent.client.chat.completions.create(model="small", messages=messages, **options)


def turn_counts():
    return list(Run.objects.order_by("pk").values_list("turn_count", flat=True))


SIDE_CALLS = {
    "title": lambda history: [system("Write a title."), history[1]],
    "same prompt": lambda history: [history[0], user("Name this task.")],
    "same opening": lambda history: [*history[:2], user("Name this task.")],
    "other prompt": lambda history: [system("Summarise."), *history[1:], user("Go.")],
    "whole history": lambda history: [*history, user("Name this task.")],
    "part of it": lambda history: [*history[:4], user("Name this task.")],
}


@pytest.mark.parametrize("tools", [True, False], ids=["tools", "no tools"])
def test_side_calls_leave_the_run_and_its_outcome_alone(agent, tools):
    if not tools:
        del agent.options["tools"]
    agent.read_services(2)
    for number, messages in enumerate(SIDE_CALLS.values(), 3):
        aside(agent, messages(agent.messages), f"Title {number}")
        agent.step(call("read", number=number))
    agent.step("Done.")
    aside(agent, [system("Write a title."), user("Done.")], "The last title")
    for _ in range(2):
        assert agent.post("outcome", json={"outcome": "success"}).json()["id"] == agent.run.pk

    assert [len(turn.messages) for turn in agent.turns] == [*[2] * 9, 1]
    assert agent.events("compaction") == agent.events("failure") == []
    assert [each.turn for each in agent.events("intervention")] == list(range(1, 10))
    others = Run.objects.exclude(pk=agent.run.pk)
    endings = {load_turns(run)[-1].text for run in others}
    assert endings == {"The last title", *(f"Title {number}" for number in range(3, 9))}


@pytest.mark.parametrize("in_conversation", [True, False])
def test_summary_that_a_side_call_wrote_continues_the_run(agent, in_conversation):
    agent.read_services(2)
    if in_conversation:
        asked = [*agent.messages, user("Summarise all this.")]
        aside(agent, asked, f"<analysis>Hm.</analysis>\n{SUMMARY}", tools=agent.options["tools"])
    else:
        aside(agent, [system("You summarise."), user(str(agent.messages))], SUMMARY)
    agent.messages[1:] = [user(f"So far:\n{SUMMARY}")]
    agent.step("Done.")
    [compaction] = agent.events("compaction")
    assert (compaction.turn, compaction.last_turn, compaction.kept) == (3, 2, (0,))
    assert turn_counts() == [3, 1]


@pytest.mark.parametrize("task", ["List the port of every service.", "Restart them."])
def test_second_conversation_under_a_finished_name_is_a_new_run(agent, task):
    agent.step("Done.")
    agent.post("outcome", json={"outcome": "success"})
    agent.messages[1:] = [user(task)]
    agent.step("I cannot.")
    assert list(Run.objects.order_by("pk").values_list("outcome", "turn_count")) == [
        *(("success", 1), ("unknown", 1))
    ]
    agent.post("outcome", json={"outcome": "failure"})
    agent.post("outcome", json={"outcome": "unknown", "run": agent.run.pk})
    assert [run.outcome for run in Run.objects.order_by("pk")] == ["unknown", "failure"]


def test_same_opening_on_another_day_is_another_attempt(agent):
    agent.ask("Done.")
    LiveRun.objects.update(active_at=timezone.now() - timedelta(days=1))
    agent.ask("Done again.")
    assert turn_counts() == [1, 1]


def test_sub_agent_and_parallel_attempt_get_runs_of_their_own(agent):
    twin, helper = agent.named(agent.name), agent.named(agent.name)
    agent.read_services(2)
    twin.read_services(1)
    reply = agent.ask(call("read", number=3, prompt="Check the third service."))
    helper.messages[1] = user("Check the third service.")
    helper.read_services(1)
    twin.read_services(1)
    agent.go_on(reply)
    agent.step("Done.")
    helper.step("Fine.")
    main, attempt, child = Run.objects.order_by("pk")
    assert turn_counts() == [4, 2, 2]
    assert (attempt.parent, child.parent, attempt.task_key) == (None, main, main.task_key)
    assert child.parent_call_id == reply.tool_calls[0].id
    assert agent.post("outcome", json={"outcome": "success"}).json()["id"] == main.pk


def test_agent_that_hands_over_and_slides_its_window_keeps_its_run(agent):
    agent.read_services(3)
    agent.messages[0] = system("Quite another agent takes over.")
    del agent.messages[2:4]
    agent.read_services(1)
    assert turn_counts() == [4]


def test_run_that_the_first_release_stored_goes_on(agent):
    def held(meaning, position):
        return ["" if position == 2 else "0" * 16, meaning, position]

    agent.step("Which ones?")
    meanings = [
        "d734cea158bf2652",
        "112fae873ad4d808",
        "3fe113c3d53fc7c5",
    ]  # As 0.1.0 computes them.
    stored = {"held": [held(each, n) for n, each in enumerate(meanings)], "unseen": []}
    LiveRun.objects.update(
        ledger=msgspec.convert(stored, Ledger), latest=LatestRequest(), last_reply=""
    )
    agent.messages.append(user("All."))
    agent.step("Done.")
    assert (turn_counts(), agent.events("compaction")) == ([2], [])
