"""Against `transformers serve`. The replay is here too, so that one server start does for both.

SmolLM2 proves the plumbing and nothing else: its words are not judged.
"""

import pytest

from memory.replays.calls import Calls
from memory.store.models import Run
from memory.store.replays import events_of, newest_replay
from memory.store.turns import load_turns
from tests.support.commands import command
from tests.support.corpus import CORPUS

pytestmark = [pytest.mark.models, pytest.mark.once]
SHORT = {"max_tokens": 12, "temperature": 0}


@pytest.fixture(autouse=True)
def _real_model(smollm, upstream, monkeypatch, settings):
    monkeypatch.setenv("CUEBOOK_MODEL_URL", smollm.url)
    monkeypatch.setenv("CUEBOOK_MODEL", smollm.model)
    # It would copy its prompt until cut off, so it is stopped at its first colon.
    brief = {"max_output_tokens": 40, "parameters": {"temperature": 0, "stop": [":"]}}
    settings.OPERATOR = {"models": {"default": brief}}


def test_official_client_gets_what_the_server_itself_says(either_agent, smollm):
    import openai

    agent = either_agent
    read = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    agent.messages += [
        {"role": "assistant", "content": "Reading.", "tool_calls": [read]},
        {"role": "tool", "tool_call_id": "c1", "content": "svc-01x listens on port 8101"},
    ]
    direct = openai.OpenAI(base_url=smollm.url, api_key="none").chat.completions.create(
        model=smollm.model, messages=agent.messages, tools=agent.options["tools"], **SHORT
    )
    first = agent.step(**SHORT).content
    assert first.strip() == direct.choices[0].message.content.strip() != ""
    agent.messages.append({"role": "user", "content": "Thank you."})
    second = agent.step(**SHORT).content
    assert [turn.messages[0].content for turn in agent.turns[1:]] == ["Reading.", first, second]
    assert agent.events("failure") == agent.events("compaction") == []


@pytest.mark.corpus
def test_real_run_is_replayed_and_no_reply_is_lost(
    transactional_db, tiny_folder, monkeypatch, settings
):
    # SmolLM2 takes a minute to read these prompts. The tiny model rambles, so it is stopped early.
    monkeypatch.setenv("CUEBOOK_MODEL", tiny_folder)
    settings.OPERATOR["models"]["default"]["parameters"]["stop"] = ["e"]
    [log] = CORPUS.glob("langfuse/**/pydantic-ai-tools-*.json")
    command("ingest", log, "--project", "real", "--no-replay")
    status, printed = command(
        "replay", "--project", "real", "--engine", "model", "--trigger-tokens", 200
    )
    run = Run.objects.get()
    replay = newest_replay(run)
    events = events_of(replay)
    assert (status, printed["replayed"], printed["calls"]) == (0, 1, replay.call_count)
    assert any(event.kind == "page" and event.cue for event in events)
    for stage in ("bank", "intervention"):
        answered = [event.turn for event in events if stage == getattr(event, "stage", event.kind)]
        assert answered == list(range(1, run.turn_count + 1))
    rebuilt = Calls(load_turns(run), replay.settings, events)
    calls = [
        call
        for position, event in enumerate(events)
        for call in (rebuilt.of_failure(position) if event.kind == "failure" else rebuilt.of(event))
    ]
    assert len(calls) == replay.call_count
    assert all(call.exact and call.made.prompt_tokens and call.made.latency_ms for call in calls)
