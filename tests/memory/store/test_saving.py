from io import BytesIO
from pathlib import PurePosixPath

import pytest
from django.db import connection
from msgspec.structs import replace

from memory.events import Compaction
from memory.files.sources import Source
from memory.formats import read_sources
from memory.store.matching import Incoming
from memory.store.models import Run
from memory.store.outcomes import set_outcome
from memory.store.replays import events_of, recorded_replay
from memory.store.saving import save_run, save_runs
from memory.store.search import search
from memory.store.turns import load_turns
from tests.support import logs
from tests.support.turns import calls, says, transcript_of, user

START = (user("Move my flight"), calls("get_reservation", '{"cabin": "economy"}', id="ZFA04Y"))


def test_a_run_reads_back_as_it_was_saved(project):
    transcript = transcript_of(
        *START, calls("pay", "Error: no", error=True, z=9007199254740995, a=1), says("Sorry")
    )
    run = Run.objects.get(pk=save_run(project, transcript).run.pk)

    assert tuple(load_turns(run)) == transcript.turns
    assert load_turns(run)[2].tool_calls[0].arguments_text == '{"z":9007199254740995,"a":1}'
    assert (run.turn_count, run.tool_call_count, run.error_count) == (3, 2, 1)


def test_the_same_log_again_is_a_duplicate(project):
    first = save_run(project, transcript_of(*START, task_id="1"))
    assert save_run(project, transcript_of(*START, task_id="1"))[:2] == (first.run, "duplicate")


@pytest.mark.parametrize("other", [{"task_id": "2"}, {"attempt": "1"}, {"source_id": "trace"}])
def test_the_same_messages_under_other_ids_are_another_run(project, other):
    transcript = transcript_of(*START, task_id="1")
    save_run(project, transcript)
    assert save_run(project, replace(transcript, **other)).status == "imported"


def test_two_models_that_share_task_and_attempt_stay_apart_in_one_task(project):
    one = save_run(project, transcript_of(*START, says("Done"), task_id="1", attempt="0"))
    other = save_run(project, transcript_of(*START, says("No"), task_id="1", attempt="0"))

    assert other.status == "imported"
    assert other.run.task_key == one.run.task_key


def test_task_ids_restart_in_each_benchmark(project):
    airline = save_run(project, transcript_of(*START, task_id="0", benchmark="airline"))
    retail = save_run(project, transcript_of(user("A refund"), task_id="0", benchmark="retail"))
    assert airline.run.task_key != retail.run.task_key


def test_a_longer_log_extends_the_run_and_the_shorter_stays_a_duplicate(project):
    compaction = Compaction(turn=2, first_turn=1, last_turn=1)
    short = transcript_of(*START, task_id="1", events=(compaction,))
    later = (compaction, Compaction(turn=3, first_turn=2, last_turn=2))
    longer = transcript_of(
        *START, user("to Lisbon"), says("Moved"), task_id="1", outcome="success", events=later
    )
    run = save_run(project, short).run

    assert save_run(project, longer)[:2] == (run, "extended")
    assert save_run(project, short)[:2] == (run, "duplicate")
    run.refresh_from_db()
    assert tuple(load_turns(run)) == longer.turns
    assert (run.turn_count, run.message_count, run.outcome) == (2, 5, "success")
    assert tuple(events_of(recorded_replay(run))) == later
    assert list(search(Run.objects.all(), "economy to lisbon")[0]) == [run]


def test_a_graded_log_without_ids_is_not_swallowed_by_a_longer_one(project):
    save_run(project, transcript_of(*START, outcome="failure"))
    longer = transcript_of(*START, says("Moved"), outcome="success")
    assert save_run(project, longer).status == "imported"


def test_a_grade_that_comes_later_fills_in_the_lone_copy(project):
    run = save_run(project, transcript_of(*START)).run
    graded = transcript_of(*START, task_id="fix-git", ids_from_outside=True, outcome="failure")

    assert save_run(project, graded)[:2] == (run, "duplicate")
    run.refresh_from_db()
    assert (run.task_id, run.outcome) == ("fix-git", "failure")


def test_importing_again_keeps_a_persons_correction_and_its_history(project, reviewer):
    transcript = transcript_of(*START, outcome="failure")
    run = save_run(project, transcript).run
    set_outcome(run, "unknown", reviewer)
    save_run(project, transcript)

    run.refresh_from_db()
    assert run.outcome == "unknown"
    assert list(run.outcome_changes.values_list("before", "after")) == [("failure", "unknown")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_sub_agent_finds_its_parent_whichever_comes_first(project, order):
    parent = transcript_of(*START, source_id="p")
    child = transcript_of(user("Look it up"), says("Found"), source_id="c", parent_source_id="p")
    for transcript in [parent, child][::order]:
        save_run(project, transcript)

    assert Run.objects.get(source_id="c").parent.source_id == "p"


def test_a_long_turn_takes_less_room_and_reads_back_whole(project):
    long = transcript_of(says("The port is 81. 缓存 " * 500))
    assert load_turns(save_run(project, long).run) == list(long.turns)
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(length(messages)) FROM store_storedturn")
        assert cursor.fetchone()[0] < 500


def session(rows):
    content = logs.json_lines(rows).encode()
    [found] = read_sources([Source(PurePosixPath("s"), len(content), lambda: BytesIO(content))])
    return found.transcript


def session_rows():
    """Two replies of several rows each, with a result between the calls of the first."""

    def row(role, reply, **block):
        return {"type": role, "sessionId": "s", "message": logs.message(role, [block], id=reply)}

    rows = [row("user", "", type="text", text="Move my flight")]
    for reply in ("m1", "m2"):
        rows.append(row("assistant", reply, type="thinking", thinking="Hm."))
        rows += (row("assistant", reply, type="text", text=text) for text in ("One.", "Two."))
        for call in (f"{reply}a", f"{reply}b"):
            rows.append(row("assistant", reply, type="tool_use", id=call, name=call, input={}))
            rows.append(row("user", "", type="tool_result", tool_use_id=call, content="ok"))
    return rows


def test_a_session_imported_after_each_of_its_rows_stays_one_run(project):
    rows = session_rows()
    saved = [save_run(project, session(rows[:n])) for n in range(1, len(rows) + 1)]

    assert [one.status for one in saved] == ["imported", *["extended"] * (len(rows) - 1)]
    run = project.runs.get()
    assert tuple(load_turns(run)) == session(rows).turns
    assert (run.turn_count, run.message_count, run.tool_call_count) == (2, 7, 4)
    assert save_run(project, session(rows[:3])).status == "duplicate"


@pytest.mark.parametrize("changed", [0, 2])
def test_a_session_that_differs_before_its_cut_is_another_run(project, changed):
    rows = session_rows()
    save_run(project, session(rows[:3]))
    rows[changed]["message"]["content"][0]["text"] += " More."
    assert save_run(project, session(rows)).status == "imported"


def test_a_sub_agent_first_imported_alone_is_joined_to_its_parent(project):
    child = transcript_of(*START, source_id="child")
    save_run(project, child)
    parent = transcript_of(user("Delegate"), source_id="parent")
    known_child = replace(child, parent_source_id="parent", parent_call_id="c")
    saved = save_runs(project, [Incoming(parent), Incoming(known_child)])
    assert project.runs.get(source_id="child").parent == saved[0].run
