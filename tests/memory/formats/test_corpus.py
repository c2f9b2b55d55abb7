import json
from collections import defaultdict
from pathlib import Path

import pytest

from memory.formats import Found, Rejected, read_path
from tests.support.corpus import CORPUS

pytestmark = pytest.mark.corpus


def runs_in(path):
    by_file = defaultdict(list)
    for result in read_path(path):
        assert not isinstance(result, Rejected), result
        if isinstance(result, Found):
            by_file[str(result.source.original.path)].append(result.transcript)
    return by_file


def differences(entry, runs):
    # expected.json counts a sub-agent as a run only where it has a file of its own.
    own = [run for run in runs if not run.parent_source_id] or runs
    graded = [run for run in own if run.outcome != "unknown"]
    found = {
        "format": own[0].format,
        "runs": len(own),
        "tool_calls": sum(len(turn.tool_calls) for run in own for turn in run.turns),
        "successes": sum(run.outcome == "success" for run in graded) if graded else None,
    }
    wrong = {key: value for key, value in found.items() if value != entry[key]}
    if entry["tool_calls"] is None:
        wrong.pop("tool_calls")
    if not any((entry["needle"] or "") in turn.text for run in runs for turn in run.turns):
        wrong["needle"] = "missing"
    steps = entry.get("label_steps", {})
    for run in runs:
        if (step := steps.get(run.task_id, entry.get("label_step"))) is not None:
            [label] = run.labels
            if step not in [m.source_step for m in run.turns[label.turn].messages]:
                wrong["label"] = label.turn
        elif run.labels:
            wrong["label"] = "borrowed from another run"
    return wrong


@pytest.fixture(scope="module")
def expected():
    entries = json.loads((CORPUS / "expected.json").read_text())
    # Listed as ungraded, but its one sample scores 0.0, and Inspect reports an accuracy of 0.
    regraded = "inspect/log_message_deduplication.eval"
    return [entry | {"successes": 0} if entry["file"] == regraded else entry for entry in entries]


def test_each_file_read_alone_is_as_expected(expected):
    found = {e["file"]: differences(e, *runs_in(CORPUS / e["file"]).values()) for e in expected}
    assert {file: wrong for file, wrong in found.items() if wrong} == {}


def test_only_excerpts_that_lack_a_call_are_incomplete():
    folders = (CORPUS, CORPUS.parent / "graded")
    gaps = {
        file: run.incomplete
        for folder in filter(Path.exists, folders)
        for file, runs in runs_in(folder).items()
        for run in runs
        if run.incomplete
    }
    excerpts = {"codex/handwritten/record-type-catalogue.jsonl", "openhands/sdk-v1-events.jsonl"}
    assert gaps.keys() == excerpts
    assert all("no call" in gap for gap in gaps.values())
    # Without any reader: a result of each names a call that no row before it has.
    for file, (call, result) in zip(
        sorted(excerpts), [("call_id",) * 2, ("id", "action_id")], strict=True
    ):
        rows = [
            row.get("payload", row)
            for row in map(json.loads, (CORPUS / file).read_text().splitlines())
        ]
        assert any(
            row[result] not in {earlier.get(call) for earlier in rows[:n]}
            for n, row in enumerate(rows)
            if "action_id" in row or str(row.get("type")).endswith("_call_output")
        )


def test_the_whole_folder_is_as_expected_with_continuations_joined(expected):
    by_file = runs_in(CORPUS)
    for entry in expected:
        if "continued_in" in entry:
            assert entry["continued_in"] not in by_file
            by_file[entry["continued_in"]] = by_file[entry["file"]]
            assert not by_file[entry["file"]][0].incomplete
        elif "part_of" in entry and entry["format"] != "atif":
            [child], [parent] = by_file[entry["file"]], by_file[entry["part_of"]]
            calls = [call.id for turn in parent.turns for call in turn.tool_calls]
            assert child.parent_source_id == parent.source_id
            assert child.parent_call_id in calls
    found = {entry["file"]: differences(entry, by_file[entry["file"]]) for entry in expected}
    assert {file: wrong for file, wrong in found.items() if wrong} == {}
    unlisted = by_file.keys() - {entry["file"] for entry in expected}
    assert unlisted == {"codex/handwritten/record-type-catalogue.jsonl"}
