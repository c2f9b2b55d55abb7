import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memory.store.models import Run
from tests.support import logs
from tests.support.commands import command
from tests.support.logs import json_lines, write_files
from tests.support.studio import api_as, signed_in

OUTCOMES = "/api/v1/projects/airline/outcomes/"


@pytest.fixture(autouse=True)
def runs(ingest):
    ids = [("é", 0), ("é", 1), ("=1+1", 0)]
    lines = [{"task_id": task, "trial": trial, "messages": logs.chat()} for task, trial in ids]
    return ingest({"a.jsonl": json_lines(lines)})[1]["runs"]


def outcomes():
    return list(Run.objects.order_by("pk").values_list("outcome", flat=True))


@pytest.mark.parametrize(
    "table",
    [
        "task_id,attempt,outcome\né,0,success\né,1,failure\n".encode(),
        '\ufeff\r\nTask ID;Trial;Reward\r\n"é"; 0;1,0\r\n;;\r\né;1;0,0\r\n'.encode(),
        "Outcome\tTask\tAttempt\nPASSED\té\t0\nFalse\té\t1".encode("utf-16"),
        "Grades, March\n\ntask_id,attempt,outcome\né,0.0,yes\né,1.0,no\n".encode(),
        "sep=;\ntask_id;attempt;outcome\ré;0;success\ré;1;failure\r".encode(),
    ],
)
def test_a_table_sets_outcomes_however_it_was_saved(table, api, owner):
    answer = api.generic("POST", OUTCOMES, table, "text/csv").json()
    assert (answer["changed"], answer["rejected"]) == (2, [])
    assert outcomes() == ["success", "failure", "unknown"]
    assert Run.objects.order_by("pk")[0].outcome_changes.get().user == owner


def test_rows_that_name_no_single_run_are_rejected_and_the_others_applied(tmp_path):
    table = "task_id,outcome\né,success\nnobody,success\n=1+1,finished\n=1+1,failure\n"
    file = write_files(tmp_path, {"grades.csv": table}) / "grades.csv"
    status, report = command("outcomes", file, "--project", "Airline")
    reasons = {note["line"]: note["reason"] for note in report["rejected"]}
    assert (status, outcomes()) == (1, ["unknown", "unknown", "failure"])
    assert reasons.keys() == {2, 3, 4}
    assert "2 runs have" in reasons[2]
    assert "no run in this project" in reasons[3]
    assert "'finished' is not success" in reasons[4]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (b"task_id,note\na,b\n", "`outcome` column"),
        ("task_id,outcome\né,success\n".encode("latin-1"), "not UTF-8"),
        (b'task_id,outcome\n=1+1,success\n"a,success\n', "not valid CSV"),
    ],
)
def test_a_table_that_cannot_be_read_changes_nothing(table, cause, api):
    answer = api.generic("POST", OUTCOMES, table, "text/csv")
    assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)
    assert set(outcomes()) == {"unknown"}


def test_the_offered_table_holds_no_formula_and_can_be_filled_in(reviewer):
    client = signed_in(reviewer)
    table = client.get("/projects/airline/outcomes.csv").getvalue()
    assert b",=1+1" not in table
    filled = SimpleUploadedFile("grades.csv", table.replace(b",\r\n", b",failure\r\n"))
    page = client.post("/projects/airline/outcomes/", {"file": filled})
    assert "3 outcomes changed" in page.text
    assert set(outcomes()) == {"failure"}


def test_a_table_reaches_only_the_project_of_someone_who_may_write(runs, member, ingest, api):
    table = f"run_id,outcome\n{runs[0]},success\n"
    assert api_as(member("v", "viewer")).generic("POST", OUTCOMES, table).status_code == 403
    [other] = ingest({"a.json": logs.chat()}, into="Other")[1]["runs"]
    answer = api.generic("POST", OUTCOMES, f"run_id,outcome\n{other},success\n")
    assert (answer.json()["rejected_count"], set(outcomes())) == (1, {"unknown"})
