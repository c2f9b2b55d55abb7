"""What each reader says that the agent still had, after compactions and rewinds."""

import json

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.formats.atif_export import to_atif
from memory.policies.recorded import recorded_context
from memory.replays.calls import Calls
from memory.replays.lens import look
from memory.replays.replay import replay
from memory.settings import for_budget, for_trigger


def seen(run, turn=None):
    context = recorded_context(run.turns, run.events, turn or len(run.turns))
    return [message.content for message in context.messages if message.content]


def row(uuid, parent, role, content, **more):
    message = {"role": role, "id": uuid, "content": content}
    ids = {"uuid": uuid, "parentUuid": parent, "sessionId": "s"}
    return {"type": role, "message": message, **ids, **more}


def lines(rows):
    return "\n".join(map(json.dumps, rows))


OPENING = [row("1", None, "user", "Begin."), row("2", "1", "assistant", "Ready.")]
UNDONE = [row("3", "2", "user", "UNDONE"), row("4", "3", "assistant", "UNDONE too")]
KEPT = [row("5", "2", "user", "Keep it."), row("6", "5", "assistant", "Kept.")]


def boundary(parent, **metadata):
    marks = {"subtype": "compact_boundary", "compactMetadata": metadata, "sessionId": "s"}
    return [
        {"type": "system", "uuid": "b", "parentUuid": None, "logicalParentUuid": parent, **marks},
        row("s", "b", "user", "Summary.", isCompactSummary=True),
        row("z", "s", "assistant", "On."),
    ]


def item(role, content):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": content}]}


def codex(*entries):
    rows = (
        {"type": "response_item", "payload": item(*entry)} if isinstance(entry, tuple) else entry
        for entry in entries
    )
    return lines([{"type": "session_meta", "payload": {"id": "z"}}, *rows])


def rolled_back(turns):
    return {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}}


def tau2():
    call = {"id": "u", "name": "UNDONE", "arguments": {}, "requestor": "user"}
    messages = [
        {"role": "user", "content": "Begin."},
        {"role": "assistant", "content": "Ready."},
        {"role": "user", "content": None, "tool_calls": [call]},
        {"role": "tool", "id": "u", "content": "UNDONE", "requestor": "user"},
        {"role": "user", "content": "Keep it."},
        {"role": "assistant", "content": "Kept."},
    ]
    return {"task_id": "1", "termination_reason": "", "reward_info": {}, "messages": messages}


TAKEN_BACK = {
    "claude-code": lines(OPENING + UNDONE + KEPT),
    "codex": codex(
        *(("user", "Begin."), ("assistant", "Ready.")),
        *(("user", "UNDONE"), ("assistant", "UNDONE too")) * 2,
        rolled_back(2),
        *(("user", "Keep it."), ("assistant", "Kept.")),
    ),
    "tau2": tau2(),
}


@pytest.mark.parametrize("log", TAKEN_BACK.values(), ids=TAKEN_BACK)
def test_unseen_messages_stay_in_the_run_and_reach_no_context_or_prompt(read_run, log):
    run = read_run(log)
    messages = [message for turn in run.turns for message in turn.messages]
    assert all(bool(message.unseen) == ("UNDONE" in message.text) for message in messages)
    assert any(message.unseen for message in messages)
    assert seen(run) == ["Begin.", "Ready.", "Keep it.", "Kept."]
    for policy in ("sam", "none", "recent-k", "discard-tool", "summary"):
        lens = look(run.turns, len(run.turns), for_budget(2_000, policy))
        assert [message.content for message in lens.messages] == seen(run)
    settings = for_trigger(50)
    events = replay(run.turns, settings, ExtractiveEngine()).events
    calls = Calls(run.turns, settings, events)
    prompts = [call for event in events for call in calls.of(event)]
    assert "Keep it." in repr(prompts)
    assert "UNDONE" not in repr((events, prompts, to_atif(run)))


def test_a_rewound_turn_had_the_request_that_it_answered(read_run):
    assert seen(read_run(TAKEN_BACK["claude-code"]), 2) == ["Begin.", "Ready.", "UNDONE"]


def test_a_rewind_to_the_first_prompt_or_past_a_compaction_undoes_it(read_run):
    again = [row("7", None, "user", "Anew."), row("8", "7", "assistant", "Yes.")]
    assert seen(read_run(lines(OPENING + again))) == ["Anew.", "Yes."]
    run = read_run(lines(OPENING + UNDONE + boundary("4") + KEPT))
    assert (seen(run), run.events) == (["Begin.", "Ready.", "Keep it.", "Kept."], ())


def test_a_branch_that_the_user_went_back_to_is_not_rewound(read_run):
    run = read_run(lines([*OPENING, *KEPT, *UNDONE, row("7", "6", "user", "Go on.")]))
    assert seen(run) == ["Begin.", "Ready.", "Keep it.", "Kept.", "Go on."]


def test_parallel_calls_and_broken_chains_are_no_rewinds(read_run):
    def result(uuid, call):
        return row(
            uuid, "2", "user", [{"type": "tool_result", "tool_use_id": call, "content": "x"}]
        )

    lost = [row("8", "missing", "user", "More."), row("9", "8", "assistant", "Done.")]
    forked = [*OPENING, result("3", "a"), result("4", "b"), row("5", "4", "assistant", "So.")]
    for rows in (forked, forked + lost):
        assert not any(m.unseen for turn in read_run(lines(rows)).turns for m in turn.messages)


@pytest.mark.parametrize(
    ("metadata", "left"),
    [
        ({}, ["Summary.", "On."]),
        (
            {"preservedSegment": {"headUuid": "5", "tailUuid": "6"}},
            ["Summary.", "Keep it.", "Kept.", "On."],
        ),
    ],
)
def test_claude_code_keeps_only_what_it_preserved(read_run, metadata, left):
    assert sorted(seen(read_run(lines(OPENING + KEPT + boundary("6", **metadata))))) == sorted(left)


def test_codex_keeps_its_replacement_history(read_run):
    payload = {"message": "Summary.", "replacement_history": [item("user", "Two.")]}
    talk = (("user", "One."), ("assistant", "A."), ("user", "Two."), ("assistant", "B."))
    run = read_run(codex(*talk, {"type": "compacted", "payload": payload}, ("user", "Three.")))
    assert seen(run) == ["Summary.", "Two.", "Three."]


def openhands(**forgotten):
    def said(number, source):
        args = {"content": f"m{number}"}
        return {"id": number, "source": source, "action": "message", "args": args}

    args = {"summary": "Summary.", **forgotten}
    condensed = {"id": 4, "source": "agent", "action": "condensation", "args": args}
    return [said(0, "user"), *(said(n, "agent") for n in (1, 2, 3)), condensed, said(5, "agent")]


@pytest.mark.parametrize(
    "forgotten",
    [{"forgotten_event_ids": [2]}, {"forgotten_events_start_id": 2, "forgotten_events_end_id": 2}],
)
def test_openhands_drops_only_the_events_that_it_names(read_run, forgotten):
    run = read_run(openhands(**forgotten))
    assert [(e.first_turn, e.last_turn, e.known) for e in run.events] == [(2, 2, True)]
    assert seen(run) == ["m0", "m1", "Summary.", "m3", "m5"]
    assert seen(run, 3) == ["m0", "m1", "m2"]


def atif(boundary, *copied):
    steps = [
        {"source": source, "message": f"m{n}"}
        for n, source in enumerate(["user", "agent", "agent"])
    ]
    marker = {"context_management": {"type": "compaction", "boundary": boundary}}
    steps += [{"source": "system", "message": "", "extra": marker}]
    steps += [steps[n] | {"is_copied_context": True} for n in copied]
    return {"schema_version": "ATIF-v1.7", "steps": [*steps, {"source": "agent", "message": "m3"}]}


def test_atif_keeps_the_steps_that_it_copies_and_an_append_drops_nothing(read_run):
    assert seen(read_run(atif("replace", 0, 2))) == ["m0", "m2", "m3"]
    assert read_run(atif("append")).events == ()


def inspect(shown):
    roles = ["user", "assistant", "assistant", "assistant"]
    messages = [{"id": str(n), "role": role, "content": f"m{n}"} for n, role in enumerate(roles)]
    call = {
        "input": [messages[n] for n in shown],
        "output": {"choices": [{"message": messages[3]}]},
    }
    events = [
        {"event": "compaction", "type": "trim", "timestamp": "2026-03-01T10:00:00Z"},
        {"event": "model", "timestamp": "2026-03-01T10:00:01Z", **call},
    ]
    return {"id": 1, "epoch": 1, "target": "", "messages": messages, "events": events}


def test_inspect_keeps_what_the_next_call_was_sent(read_run):
    assert seen(read_run(inspect([0, 2]))) == ["m0", "m2", "m3"]


@pytest.mark.parametrize(
    "log",
    [
        openhands(),
        atif("truncate"),
        inspect([]),
        lines(OPENING + boundary("2", preservedSegment={"headUuid": "?", "tailUuid": "2"})),
    ],
)
def test_where_the_log_does_not_tell_what_was_dropped_it_is_not_known(read_run, log):
    run = read_run(log)
    context = recorded_context(run.turns, run.events, len(run.turns))
    assert [compaction.known for compaction in context.doubts] == [False]
    assert context.dropped == ()
    assert [event.known for event in read_run(to_atif(run)).events] == [False]
