import json
from operator import itemgetter

import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.llm.client import prompt_tokens
from memory.replays.calls import Calls
from memory.replays.replay import replay
from memory.settings import PAPER
from memory.store.replays import events_of, newest_replay, project_settings
from studio.gateway import run_cache
from studio.gateway.models import GatewaySettings
from tests.support.commands import command
from tests.support.memory_model import memory_model, stage_of
from tests.support.model_server import Answer, call, error, tool_call
from tests.support.studio import api_as

pytestmark = pytest.mark.usefixtures("small_budget")
PORT = {"pages": [1], "goal": "Which port does svc-01x listen on?"}


def tool_names(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]


def assert_calls_are_answered(request):
    """What a strict server checks."""
    waiting = set()
    for message in request["messages"]:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = {made["id"] for made in message.get("tool_calls") or ()}
    assert not waiting


def with_model_engine(project, upstream, **answers):
    GatewaySettings.objects.filter(project=project).update(memory_model="default")
    engine, script = memory_model(**answers), []
    upstream.script = lambda *more: script.extend(more)
    upstream.then = lambda request: engine(request) if stage_of(request) else script.pop(0)


def test_old_turns_leave_as_cues_and_the_rest_is_sent_as_written(agent, upstream):
    agent.messages[1]["content"] = [{"type": "text", "text": "List the ports."}]
    agent.read_services(8)
    agent.messages[-1]["cache_control"] = {"type": "ephemeral"}
    agent.ask("Done.", temperature=0.7)
    request = upstream.requests[-1]
    task, cues = request["messages"][1]["content"]
    assert (task["text"], request["temperature"]) == ("List the ports.", 0.7)
    assert cues["text"].startswith("## Exploration Memory")
    assert agent.messages[3] not in request["messages"]
    assert request["messages"][-2:] == agent.messages[-2:]
    assert tool_names(request) == ["read", "memory"]
    assert_calls_are_answered(request)


def test_memory_call_is_answered_unseen_and_replay_gives_the_same_pages(either_agent, upstream):
    agent = either_agent
    agent.read_services(6)
    looking = Answer("Let me look. ", [tool_call("memory", PORT)])
    message = agent.step(looking, call("read", number=7))
    assert (message.role, [made.function.name for made in message.tool_calls]) == (
        "assistant",
        ["read"],
    )
    assert "8101" in upstream.requests[-1]["messages"][-1]["content"]
    agent.read_services(5)
    for request in upstream.requests:
        assert_calls_are_answered(request)
    [recall] = agent.events("recall")
    assert (recall.intent, recall.turn, recall.generated) == (PORT["goal"], 7, False)
    assert agent.events("compaction") == agent.events("failure") == []

    live = newest_replay(agent.run)
    again = replay(agent.turns, live.settings, ExtractiveEngine())
    assert len(agent.events("page")) > 2
    assert [event for event in again.events if event.kind == "page"] == agent.events("page")
    assert again.context_sizes == live.context_sizes


def test_replay_command_gives_the_pages_and_cues_that_the_agent_had(agent, reviewer):
    agent.read_services(6)
    agent.step(call("memory", **PORT), call("read", number=7))
    agent.step("Done.")
    api, url = api_as(reviewer), f"/api/v1/runs/{agent.run.pk}/memory/"
    live = api.get(url).json()
    command("replay", "--project", "airline")
    again = api.get(url).json()
    fields = itemgetter("number", "first_turn", "last_turn", "cue")
    assert list(map(fields, again["pages"])) == list(map(fields, live["pages"])) != []
    assert {page["origin"] for page in again["pages"]} == {"replayed"}


def test_memory_call_beside_the_agents_own_is_taken_out_and_put_back(either_agent, upstream):
    agent = either_agent
    agent.read_services(6)
    both = Answer(None, [tool_call("memory", PORT), tool_call("read", {"number": 7})])
    assert [made.function.name for made in agent.step(both).tool_calls] == ["read"]
    agent.step("Done.")
    assert_calls_are_answered(upstream.requests[-1])
    *_, asked, recalled, read = upstream.requests[-1]["messages"]
    assert len(asked["tool_calls"]) == 2
    assert "8101" in recalled["content"]
    assert "8107" in read["content"]
    assert agent.events("compaction") == []


def test_agents_own_memory_tool_is_left_alone(agent, upstream):
    own = {"type": "function", "function": {"name": "memory", "parameters": {}}}
    message = agent.ask(call("memory", note="x"), tools=[own])
    assert message.tool_calls[0].function.name == "memory"
    assert tool_names(upstream.requests[0]) == ["memory", "recall_memory"]


def test_model_that_only_ever_calls_memory_gets_the_plain_request(agent, upstream):
    agent.read_services(6)
    assert agent.step(*[call("memory", goal="")] * 5, "Done.").content == "Done."
    assert tool_names(upstream.requests[-2]) == ["read"]
    assert upstream.requests[-1]["messages"] == agent.messages[:-1]
    assert "5 times in a row" in agent.events("failure")[-1].reason


def test_server_without_tools_still_serves_an_agent_without_tools(agent, upstream):
    del agent.options["tools"]
    upstream.then = lambda request: error(400, "No tools here") if "tools" in request else "Next."
    for number in range(6):
        agent.step()
        agent.messages.append({"role": "user", "content": f"Part {number}. " + "Some words. " * 50})
    sent = upstream.requests[-1]["messages"]
    assert "## Exploration Memory" in sent[1]["content"]
    assert [message["role"] for message in sent[1:4]] == ["user", "assistant", "user"]
    assert "tools" not in upstream.requests[0]


def test_reminder_is_given_once_and_status_never(agent, upstream, project):
    reminder = "<context_for_action>Mind port 81.</context_for_action>"
    answers = iter(["<no_intervention/>", reminder, "<no_intervention/>"])
    with_model_engine(project, upstream, bank="<status>Private doubts</status>")
    answer = upstream.then
    upstream.then = lambda r: next(answers) if stage_of(r) == "intervention" else answer(r)
    agent.read_services(3)
    sent = [json.dumps(request) for request in upstream.requests if not stage_of(request)]
    assert ["Mind port 81." in request for request in sent] == [False, True, False]
    assert "Private doubts" not in "".join(sent)
    live = newest_replay(agent.run)
    rebuilt = Calls(agent.turns, live.settings, events_of(live))
    assert [each.exact for event in events_of(live) for each in rebuilt.of(event)] == [True] * 6


def test_final_answer_over_an_open_caveat_is_flagged(agent, upstream, project):
    with_model_engine(project, upstream)
    agent.read_services(6)
    assert agent.step(call("memory", **PORT), "It is port 8101.").content == "It is port 8101."
    [blocker] = agent.events("blocker")
    assert (blocker.turn, blocker.caveats[0].text) == (9, "Once.")


def test_failing_memory_model_is_on_the_timeline_and_the_call_goes_through(
    agent, upstream, project
):
    with_model_engine(project, upstream, bank=error(400), intervention=Answer(""))
    assert agent.step("Done.").content == "Done."
    assert [failure.stage for failure in agent.events("failure")] == ["bank", "intervention"]


def test_crash_in_memory_is_on_the_timeline_and_the_call_goes_through(agent, upstream, monkeypatch):
    agent.read_services(6)
    with monkeypatch.context() as patch:
        patch.setattr(ExtractiveEngine, "intervention", lambda *_: 1 / 0)
        agent.step(call("read", number=7))
    assert upstream.requests[-1]["messages"] == agent.messages[:-2]
    assert [(each.turn, each.stage) for each in agent.events("failure")] == [(7, "memory")]
    agent.step("Done.")
    assert "## Exploration Memory" in upstream.requests[-1]["messages"][1]["content"]


def test_history_that_the_agent_compacted_is_recorded_and_respected(agent, upstream):
    agent.read_services(3)
    summary = {"role": "user", "content": "So far: two services were read."}
    agent.messages[2:6] = [summary]
    agent.step("Done.")
    [compaction] = agent.events("compaction")
    assert (compaction.turn, compaction.first_turn, compaction.last_turn) == (4, 1, 2)
    assert compaction.summary == summary["content"]
    assert upstream.requests[-1]["messages"] == agent.messages[:-1]
    assert agent.run.turn_count == 4


def test_new_project_runs_and_replays_at_the_papers_budget(agent, project):
    GatewaySettings.objects.all().delete()
    project.memory_settings = None
    project.save()
    agent.step("Done.")
    project.refresh_from_db()
    assert newest_replay(agent.run).settings.trigger_tokens == PAPER.trigger_tokens
    live = newest_replay(agent.run).settings
    assert project_settings(project) == replace(live, generated_recalls=True)


def test_process_that_never_saw_the_run_sends_what_the_warm_one_does(agent, upstream, monkeypatch):
    steps = [[call("read", number=number)] for number in range(1, 11)]
    steps[6].insert(0, call("memory", **PORT))
    for answers in steps:
        agent.step(*answers)
    sent, cold = upstream.requests[:], agent.named("cold")
    monkeypatch.setattr(run_cache, "MAX_RUNS", 0)
    for answers in steps:
        cold.step(*answers)
    assert upstream.requests[len(sent) :] == sent
    assert events_of(newest_replay(cold.run)) == events_of(newest_replay(agent.run))


def test_message_to_answer_is_never_paged_out(agent, upstream, project):
    project.memory_settings = replace(project.memory_settings, tail_tokens=0)
    project.save()
    for number in range(1, 7):
        agent.step(call("read", number=number))
        assert upstream.requests[-1]["messages"][-1] == agent.messages[-3]
    question = "And now? " + "Some more words. " * 150
    agent.messages.append({"role": "user", "content": question})
    agent.step(call("memory", **PORT), "Done.")
    assert all(question in json.dumps(request) for request in upstream.requests[-2:])
    assert agent.events("page")


def test_trigger_fits_the_models_context(agent, upstream, settings):
    GatewaySettings.objects.update(mode="paper")
    settings.OPERATOR = {"models": {"default": {"context_tokens": 1_200}}}
    agent.read_services(12)
    sizes = [prompt_tokens(sent["messages"], sent["tools"]) for sent in upstream.requests]
    assert max(sizes) < 1_200 < prompt_tokens(agent.messages, ())
