"""What the agent really saw: in the API, in the Context tab, and summed up for a project."""

from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import Compaction
from memory.progress import no_progress
from memory.replays.replay import contexts
from memory.settings import for_trigger, propose
from memory.store.context import context_before, real_sizes, recorded_events
from memory.store.findings import store_findings
from memory.store.models import StoredEvent
from memory.store.replays import append_events, recorded_replay
from memory.store.turns import load_turns
from memory.transcript import Message, ToolCall, Usage
from studio.jobs.models import Job
from studio.replays.jobs import replay_parts, replay_runs
from tests.support.corpus import runs_in
from tests.support.long_runs import unprompted_booking
from tests.support.turns import calls, says, transcript_of, user

CUT = Compaction(turn=3, first_turn=1, last_turn=1, summary="So far, so good.")


@pytest.fixture
def client(client, reviewer):
    client.force_login(reviewer)
    return client


def forgetful(task="Check it.", events=(CUT,), outcome="failure"):
    writes = calls("write_file", path="/app/check.py", content="x = 1")
    reads = calls("read_file", "x = 1", path="/app/check.py")
    steps = user(task), writes, says("Written."), reads, says("Done.")
    return transcript_of(*steps, events=events, outcome=outcome)


def with_findings(run):
    store_findings(run, load_turns(run))
    return run


def test_the_api_gives_what_the_agent_had(client, add_run):
    url = f"/api/v1/runs/{add_run(forgetful()).pk}/context/?policy=recorded&turn="

    before, after = client.get(f"{url}2").json(), client.get(f"{url}3").json()

    assert before["fates"] == ["kept", "kept"]
    assert after["fates"] == ["kept", "summary", "kept"]
    assert [m["content"] for m in after["messages"]] == ["Check it.", CUT.summary, "Written."]
    assert client.get(f"{url}0").json()["messages"] == []
    assert client.get(f"{url}9").status_code == 400


def test_an_unknown_extent_is_said_and_never_counted_as_a_loss(client, add_run):
    run = with_findings(add_run(forgetful(events=(replace(CUT, known=False),))))

    context = client.get(f"/api/v1/runs/{run.pk}/context/?policy=recorded&turn=3").json()

    assert (context["known"], context["fates"][1]) == (False, "unknown")
    assert "not known" in client.get(f"/events/{StoredEvent.objects.get().pk}/").text
    assert client.get("/projects/airline/memory/").context["answer"].verdict == "unknown"


def test_the_tab_opens_on_what_happened_and_names_a_what_if(client, add_run):
    run = add_run(forgetful(events=()), replay=True, trigger_tokens=50)

    opened = client.get(f"/runs/{run.pk}/context/?turn=3").text
    what_if = client.get(f"/runs/{run.pk}/context/?turn=3&policy=recent-k&tokens=10").text

    assert "The log shows nothing dropped" in opened
    assert "what-if" not in opened
    assert "A what-if" in what_if


@pytest.mark.parametrize("policy", ["sam", "summary", "recent-k"])
def test_a_run_under_a_live_memory_gives_the_contexts_that_it_was_sent(add_run, policy):
    transcript = unprompted_booking()
    settings = replace(for_trigger(300), policy=policy, generated_recalls=False)
    memory, run = Memory(settings, ExtractiveEngine()), add_run(transcript)
    sent = {turn.number: context.messages for turn, context in contexts(memory, transcript.turns)}
    append_events(recorded_replay(run, settings), memory.history.events)

    last = context_before(run, run.turn_count)

    assert last.dropped
    assert last.messages == sent[run.turn_count]


def test_an_import_replays_a_far_longer_run_at_its_own_budget(project, owner, add_run):
    steps = (calls("read", f"berth {n} " * 150, n=n) for n in range(30))
    run, usual = add_run(transcript_of(user("Count."), *steps)), propose([3_000])
    parts = replay_parts([run.pk], usual, {})

    replay_runs(Job(project=project, user=owner, parameters=parts.parameters[0]), no_progress)

    assert run.replays.get().settings.trigger_tokens > usual.trigger_tokens


def test_real_sizes_are_those_that_the_log_reports(add_run):
    measured = [Message("assistant", "One.", usage=Usage(120, 5))]
    assert real_sizes(add_run(transcript_of(user("Go."), measured, says("Two.")))) == {1: 120}


def test_a_session_that_grows_past_a_rewind_marks_its_stored_turns(add_run):
    opening, undone = (
        (user("Go."), says("Ready.")),
        user("UNDONE") + says("UNDONE") + says("UNDONE"),
    )
    run = add_run(transcript_of(*opening, undone, source_id="s", events=(CUT,)), replay=True)
    marked = [replace(message, unseen="rewound", seen_until=3) for message in undone]

    grown = add_run(transcript_of(*opening, marked, user("No."), says("Right."), source_id="s"))
    add_run(transcript_of(*opening, undone, source_id="s"))

    assert grown.pk == run.pk
    assert [m.content for m in context_before(grown, 4).messages] == ["Go.", "Ready.", "No."]
    assert not run.replays.filter(origin="replayed", complete=True)


def test_runs_that_the_first_version_stored_are_mended(add_run):
    own_call = Message("user", tool_calls=(ToolCall("u", "look", {}),))
    private = [own_call, Message("tool", "PRIVATE", call_id="u")]
    talk = transcript_of(user("Help."), says("Look."), private, user("A plane."), says("Off."))
    phone = add_run(replace(talk, format="tau2"))
    condensed = add_run(replace(forgetful(), format="openhands"))
    loader = MigrationLoader(connection)
    [key] = (key for key in loader.disk_migrations if key[1].endswith("_recorded_context"))
    migration = import_module(f"memory.store.migrations.{key[1]}")

    for mend in (migration.doubt_compactions, migration.mark_private_calls):
        mend(loader.project_state().apps, None)

    assert [m.content for m in context_before(phone, 2).messages] == ["Help.", "Look.", "A plane."]
    assert recorded_events(condensed) == [replace(CUT, known=False)]


def test_the_memory_page_says_no_until_runs_lose_what_they_need(client, add_run):
    with_findings(add_run(forgetful("One.", events=())))
    with_findings(add_run(forgetful("Two.", outcome="success")))
    page = client.get("/projects/airline/memory/")
    assert page.context["answer"][:2] == ("no", "No")
    assert "no context lost" in page.text

    with_findings(add_run(forgetful("Three.")))
    page = client.get("/projects/airline/memory/")
    losses = page.context["losses"]
    assert (losses.runs, losses.lost, losses.needed, losses.unchecked) == (2, 1, 1, 0)
    assert page.context["answer"].verdict == "yes"
    assert "which it wrote itself at turn 1" in page.text


def test_the_memory_page_counts_what_reviewers_marked(client, add_run):
    for number, category in enumerate(["fact", "fact", "repeat", "entity", "not_memory"]):
        run = add_run(forgetful(f"Task {number}.", events=() if number else (CUT,)))
        pivot = {"kind": "pivot", "turn": 4, "category": category, "evidence_turn": 1}
        assert client.post(f"/runs/{run.pk}/labels/", pivot).status_code == 200

    page = client.get("/projects/airline/memory/")

    pivots = page.context["pivots"]
    assert (pivots.by_memory.part, pivots.by_memory.total, pivots.median_distance) == (4, 5, 3)
    assert (pivots.evidence_dropped.part, pivots.evidence_dropped.total) == (1, 5)
    assert page.context["answer"].verdict == "partly"


@pytest.mark.corpus
def test_the_long_runs_lost_script_comes_first_and_is_the_suggestion(client, add_run):
    [transcript] = runs_in("atif/gpt-ioi-circuit__fxHfGNr")
    run = with_findings(add_run(transcript))
    first = StoredEvent.objects.filter(kind="compaction").earliest("turn")

    need, later = client.get(f"/events/{first.pk}/").context["lens"].again[0]
    suggestions = client.get(f"/api/v1/runs/{run.pk}/suggestions/").json()["results"]

    assert (need.subject, need.first_turn, need.turn) == ("/app/evaluate_circuit.py", 19, 42)
    assert {51, 59} <= set(later)
    assert (suggestions[0]["turn"], suggestions[0]["evidence"]) == (42, [19])
