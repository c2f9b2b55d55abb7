import pytest

from memory.errors import Refused
from memory.formats import Found, parse_mapping, read_path
from tests.support import logs
from tests.support.logs import ANSWER, FOUND, MISSING, TASK, THOUGHT, message

EPISODE = {
    "case": {"number": 7, "marks": {"reward": 0, "style": 0.5}},
    "log": logs.told(
        lambda i, path, result: [
            {"by": "solver", "musing": THOUGHT, "did": [{"op": "read", "with": path, "ref": i}]},
            {"by": "world", "words": result, "ref": i, "ok": result == FOUND},
        ],
        {"by": "client", "words": TASK},
        {"by": "solver", "words": ANSWER},
    ),
}
MESSAGES = {
    "role": "by",
    "roles": {"client": "user", "solver": "assistant", "world": "tool"},
    "content": "words",
    "reasoning": "musing",
    "calls": "did",
    "call_name": "op",
    "call_arguments": "with",
    "call_id": "ref",
    "result_id": "ref",
    "is_error": "ok == `false`",
}
MAPPING = {"messages": "log", "task_id": "case.number", "scores": "case.marks", **MESSAGES}


@pytest.fixture
def read(tmp_path):
    def read(content, mapping, name="log.json"):
        logs.write_files(tmp_path, {name: content})
        results = read_path(tmp_path / name, mappings=[parse_mapping(mapping)])
        return [r.transcript if isinstance(r, Found) else r.reason for r in results]

    return read


def story(run):
    return [turn.text for turn in run.turns]


STORY = [TASK, f"{THOUGHT}\nread(a.conf)\n{MISSING}", f"{THOUGHT}\nread(b.conf)\n{FOUND}", ANSWER]


def test_a_mapping_finds_messages_roles_calls_ids_and_scores(read):
    [run] = read(EPISODE, MAPPING)
    assert story(run) == STORY
    assert [(m.call_id, m.is_error) for t in run.turns for m in t.messages[1:]] == [
        ("c1", True),
        ("c2", False),
    ]
    assert (run.format, run.task_id, run.outcome, run.incomplete) == ("mapped", "7", "failure", "")
    assert run.scores == {"reward": 0, "style": 0.5}


def test_a_record_may_hold_many_runs_and_a_bad_one_is_named(read):
    content = {"episodes": [EPISODE, {"case": {}}, EPISODE]}
    first, refusal, third = read(content, MAPPING | {"runs": "episodes"})
    assert story(first) == story(third) == STORY
    assert refusal == "run 2: the mapping's `messages` finds nothing here. The fields are: case."


def test_each_record_may_be_a_message_of_the_run_that_it_names(read):
    rows = [entry | {"chat": name} for entry in EPISODE["log"] for name in "ab"]
    runs = read(rows, MESSAGES | {"source_id": "chat"})
    assert [(run.source_id, story(run)) for run in runs] == [("a", STORY), ("b", STORY)]


def test_steps_may_hold_an_action_and_its_result_with_no_role(read):
    steps = [{"why": THOUGHT, "do": f"cat {path}", "saw": seen} for _, path, seen in logs.STEPS]
    mapping = {"messages": "[goal, moves, said]", "role": "'assistant'", "reasoning": "why"}
    [run] = read(
        {"goal": TASK, "moves": steps, "said": ANSWER}, mapping | {"calls": "do", "result": "saw"}
    )
    assert story(run) == [text.replace("read(", "act(cat ") for text in STORY]


def test_roles_alone_mend_a_log_of_several_agents(read):
    said = [message("user", TASK), message("planner", THOUGHT), message("coder", ANSWER)]
    for content in (said, {"messages": said}):
        [run] = read(content, {"roles": {"planner": "assistant", "coder": "assistant"}})
        assert [turn.messages[0].speaker for turn in run.turns] == ["", "planner", "coder"]
        assert (story(run), run.incomplete) == ([TASK, THOUGHT, ANSWER], "")


def test_what_a_mapping_misses_is_a_gap_until_it_is_ignored(read):
    forgetful = {key: value for key, value in MAPPING.items() if key != "reasoning"}
    [run] = read(EPISODE, forgetful)
    assert "`log[1].musing`" in run.incomplete
    [run] = read(EPISODE, forgetful | {"ignore": ["musing"]})
    assert run.incomplete == ""


@pytest.mark.parametrize("mapping", [MESSAGES, {"roles": {"planner": "assistant"}}])
@pytest.mark.parametrize("name", ["responses", "bare chat"])
def test_a_mapping_of_messages_leaves_other_messages_alone(mapping, name, read, read_run):
    content = logs.LOGS[name][1]
    assert read(content, mapping) == [read_run(content)]


def test_a_mapping_leaves_other_formats_to_their_readers(read):
    [run] = read(logs.LOGS["mini-swe-agent 1.1"][1], MAPPING | {"messages": "messages"})
    assert run.format == "mini-swe-agent"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"messages": "logs"}, "No mapping that was given fits. The first record has: case, log."),
        ({"role": "who"}, "finds no `role` in message 1, which has: by, words."),
        ({"task_id": "length(case.number)"}, "the mapping's `task_id` failed: In function length"),
        ({"messages": "nothing(log)"}, "the mapping's `messages` failed: Unknown function"),
    ],
)
def test_a_mapping_that_does_not_fit_the_file_says_where(change, reason, read):
    [said] = read(EPISODE, MAPPING | change)
    assert reason in said


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("{messages: log}", "not valid JSON"),
        ("[]", "Expected `object`"),
        ("{}", "needs `messages`"),
        ('{"mesages": "log"}', "Did you mean `messages`?"),
        ('{"messages": "my log"}', "`messages` is not valid JMESPath"),
        ('{"messages": "' + "(" * 5000 + '"}', "`messages` is not valid JMESPath"),
        ('{"messages": "@' + "|[@, @][]" * 30 + '"}', "too many lists"),
        ('{"messages": 1}', r"at `\$.messages`"),
        ('{"roles": {"a": "critic"}}', "system, user, assistant or tool"),
        ('{"messages": "log", "name": "<b>"}', "`name` must be"),
        ('{"messages": "' + "a" * 30_000 + '"}', "20,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mapping_that_is_not_valid_is_refused_by_its_field(written, reason):
    with pytest.raises(Refused, match=reason):
        parse_mapping(written)
