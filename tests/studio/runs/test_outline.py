from memory.events import Compaction
from studio.runs.outline import outline
from tests.support.studio import signed_in
from tests.support.turns import calls, says, transcript_of, user


def test_repeats_fold_but_not_across_an_error_another_file_or_a_compaction(add_run):
    testing = calls("bash", command="cd /repo && pytest tests/unit/test_a.py")
    steps = [user("Mend it"), *[testing] * 4, calls("bash", error=True, command="pytest test_a.py")]
    steps += [calls("editor", command="view", path=f"/repo/{name}") for name in ("a.py", "b.py")]
    steps += [calls("get_order", order=order) for order in ("A1", "B2")] + [says("## Done")]
    compaction = Compaction(turn=4, first_turn=1, last_turn=3)
    run = add_run(transcript_of(*steps, events=(compaction,)))

    lines = list(outline(run, 0, run.turn_count))

    assert [(line.first, line.repeats, line.step.tool, line.detail) for line in lines] == [
        (0, 1, "", "The task"),
        (1, 3, "$", "pytest test_a.py"),
        (4, 1, "$", "pytest test_a.py"),
        (5, 1, "$", "pytest test_a.py"),
        (6, 1, "view", "a.py"),
        (7, 1, "view", "b.py"),
        (8, 2, "get_order", "A1, B2"),
        (10, 1, "", "Done"),
    ]
    assert [line.first for line in lines if line.after_compaction] == [4]
    assert [line.first for line in lines if line.step.has_error] == [5]


def test_a_sub_agent_is_linked_under_the_call_that_started_it(add_run, reviewer):
    starting = calls("task", prompt="Search the docs")
    parent = add_run(transcript_of(user("Go"), starting, source_id="parent"))
    family = {"parent_source_id": "parent", "parent_call_id": starting[0].tool_calls[0].id}
    child = add_run(transcript_of(user("Search the docs"), says("Found"), **family))

    page = signed_in(reviewer).get(f"/runs/{parent.pk}/outline/").text

    assert f'href="/runs/{child.pk}/"' in page
