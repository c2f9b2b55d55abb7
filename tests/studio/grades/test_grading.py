import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.models.clues import StoredClues
from annotation.suggestions.refresh import stale
from memory.store.grades import failure_reasons
from memory.store.models import Run, StoredReason
from memory.store.outcome_import import set_outcomes
from memory.store.outcomes import set_outcome
from memory.transcript import FailedTest, GraderReport
from studio.jobs.refreshing import start_refreshes
from tests.support import logs
from tests.support.bookings import booking, booking_steps, chat_record
from tests.support.commands import command
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import calls, says, transcript_of, user

KEY = {"task": {"actions": [{"name": "book_room", "kwargs": {"cots": 0}}]}}


@pytest.fixture
def ingest(tmp_path, owner):
    def run(records, *options):
        path = tmp_path / "runs.jsonl"
        path.write_text(logs.json_lines(records))
        return command("ingest", path, "--project", "airline", *options)[1]

    return run


@pytest.fixture
def wrong(add_run):
    steps = (
        calls("get_guest"),
        calls("book_room", cots="<b>1</b>"),
        calls("log_stay"),
        says("Done."),
    )
    return add_run(transcript_of(user("Book."), *steps, outcome="failure", answer_key=KEY))


def rated(*scores):
    said = [{"role": "user", "content": "Which berth?"}, {"role": "assistant", "content": "3"}]
    return [{"task_id": f"t{n}", "score": n, "answer": "14", "messages": said} for n in scores]


def outcomes():
    return "".join(
        outcome[0] for outcome in Run.objects.order_by("pk").values_list("outcome", flat=True)
    )


def test_the_report_asks_once_and_the_answer_holds_for_later_imports(ingest, owner, project):
    assert ingest(rated(2, 4, 5), "--no-replay")["needs_pass_mark"] == ["score"]
    client, report = signed_in(owner), f"/imports/{project.jobs.get().pk}/"
    assert (outcomes(), "score (2 to 5)" in client.get(report).text) == ("uuu", True)
    client.post("/projects/airline/grading/mark/", {"score": "score", "mark": "4"})
    assert (outcomes(), "Which score decides" in client.get(report).text) == ("fss", False)
    assert [*StoredReason.objects.values_list("kind", "subject")] == [("wrong_answer", "14")]
    ingest(rated(1), "--no-replay")
    ingest(rated(2, 4, 5), "--no-replay")
    assert outcomes() == "fssf"


def test_a_changed_mark_spares_a_persons_word_and_can_be_taken_back(ingest, owner):
    first, second, _ = ingest(rated(2, 4, 5), "--no-replay")["runs"]
    set_outcome(Run.objects.get(pk=first), "success", owner)
    grading = ("grading", "--project", "airline", "--score")
    assert command(*grading, "score", "--at-least", 4)[1]["changed"] == 2
    marks = {"pass_marks": [{"score": "score", "mark": 5}]}
    api_as(owner).patch("/api/v1/projects/airline/grading/", marks, format="json")
    assert outcomes() == "sfs"
    command(*grading, "score", "--remove")
    assert outcomes() == "suu"
    history = Run.objects.get(pk=second).outcome_changes.order_by("pk")
    assert [change.after for change in history] == ["success", "failure", "unknown"]
    assert "Choose from score" in command(*grading, "scor", "--at-least", 4)[1]["error"]


def test_a_corrected_score_keeps_its_history(ingest, owner):
    [record] = rated(1)
    [run] = ingest([record])["runs"]
    ingest([record | {"score": 0}])
    grade = api_as(owner).get(f"/api/v1/runs/{run}/grade/").json()
    assert (grade["outcome"], grade["scores"]) == ("failure", {"score": 0})
    assert [(c["before"], c["after"]) for c in grade["score_changes"]] == [(1, 0)]
    assert [(r["kind"], r["subject"], r["turn"]) for r in grade["reasons"]] == [
        ("wrong_answer", "14", 1)
    ]


def test_the_page_opens_on_why_it_failed(wrong, owner):
    page = signed_in(owner).get(f"/runs/{wrong.pk}/")
    assert "Why it failed" in page.text
    assert "<b>1</b>" not in page.text
    assert page.context["data"]["turn"] == 2
    best = api_as(owner).get(f"/api/v1/runs/{wrong.pk}/suggestions/").json()["results"][0]
    assert (best["turn"], best["source"], best["confidence"]) == (2, "grade", "likely")


def test_an_adjudicator_sees_why_it_failed_with_links_into_the_run(wrong, owner):
    page = signed_in(owner).get(f"/runs/{wrong.pk}/adjudicate/").text
    assert "Why it failed" in page
    assert f'href="/runs/{wrong.pk}/?turn=2"' in page


def test_failed_tests_are_counted_by_how_many_of_the_wanted_ones_pass(add_run, owner, project):
    tests = (FailedTest("test_berth"),)
    for n, (passed, mended) in enumerate(((9, 0), (9, 0), (9, 1), (2, None), (0, None))):
        report = GraderReport(tests, passed, mended_tests=mended)
        add_run(transcript_of(user(f"Fix {n}."), says("Done."), outcome="failure", report=report))

    def listed(reason):
        return len(api_as(owner).get(f"/api/v1/runs/?reason={reason}").json()["results"])

    assert [(way.title, way.runs, listed(way.group)) for way in failure_reasons(project)] == [
        ("No wanted test passes", 2, 2),
        ("Only some wanted tests pass", 2, 2),
        ("Tests fail", 1, 1),
    ]
    assert listed("failed_test") == listed("failed_test:test_berth") == 5


def test_a_first_edit_is_ranked_and_not_offered(add_run, owner):
    edit = calls("str_replace_editor", command="str_replace", path="berths.py")
    steps = calls("bash", command="ls"), edit, says("Done.")
    run = add_run(transcript_of(user("Fix it."), *steps, outcome="failure"))
    best = api_as(owner).get(f"/api/v1/runs/{run.pk}/suggestions/").json()["results"]
    assert [(one["source"], one["confidence"]) for one in best] == [("rules", "guess")] * 3
    assert signed_in(owner).get(f"/runs/{run.pk}/").context["review"].suggestions == []


def test_correcting_a_guess_about_a_tool_corrects_the_reasons(wrong, owner):
    def listed(reason):
        return len(api_as(owner).get(f"/api/v1/runs/?reason={reason}").json()["results"])

    client = signed_in(owner)
    assert [*map(listed, ("wrong_call", "wrong_call:pay", "unwanted_call:log_stay"))] == [1, 0, 1]
    assert client.get("/projects/airline/grading/").text.count(">a guess<") == 3
    sent = {"tool:log_stay": "reads", "tool:book_room": "changes"}
    client.post("/projects/airline/grading/tools/", sent)
    assert client.get("/projects/airline/grading/").text.count(">a guess<") == 2
    assert [*map(listed, ("wrong_call", "unwanted_call"))] == [1, 0]
    set_outcome(wrong, "success", owner)
    assert listed("wrong_call") == 0


def test_reading_a_run_writes_nothing(add_run, owner):
    run, client = add_run(booking("Ada", "failure")), signed_in(owner)
    Run.objects.update(reasons_version=0)
    with CaptureQueriesContext(connection) as captured:
        for page in ("", "context/?turn=3", "stretch/"):
            assert client.get(f"/runs/{run.pk}/{page}").status_code == 200
        assert client.get(f"/api/v1/runs/{run.pk}/findings/").json()["results"]
    assert not [q for q in captured if q["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]


def test_an_import_without_a_replay_stores_findings(ingest, owner):
    ingest([chat_record(booking_steps("Ada"), success=False)], "--no-replay")
    assert api_as(owner).get("/api/v1/runs/?finding=repeated_failure").json()["results"]
    start_refreshes()
    finish_jobs()
    assert (StoredClues.objects.count(), stale(Run.objects.all()).count()) == (1, 0)


def test_a_worker_replaces_what_another_version_stored(wrong, add_run, owner):
    forgetful = add_run(booking("Ada", "failure"), replay=True)
    forgetful.findings.update(kind="retired")
    StoredReason.objects.all().delete()
    Run.objects.update(findings_version=1, reasons_version=1)
    start_refreshes()
    start_refreshes()
    assert [job.result for job in finish_jobs()] == [{"refreshed": 2}]
    assert "retired" not in forgetful.findings.values_list("kind", flat=True)
    assert wrong.reasons.count() == 2
    start_refreshes()
    assert finish_jobs() == []


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("task_id,run,outcome\nplum,1,success\nplum,2,failure", "uusf"),
        ("id,outcome\n{first},success", "usuu"),
        ("run_id,task_id,outcome\n{first},plum,success", "uuuu"),
        ("run_id,task_id,attempt,outcome\n{first},apple,1,success", "suuu"),
        ("run_id,outcome\n{first},success", "uuuu"),
        ("task_id,attempt,outcome,resolved\nplum,1,success,false", "uuuu"),
    ],
)
def test_a_table_never_grades_a_run_that_its_row_contradicts(table, expected, add_run, owner):
    runs = [
        add_run(transcript_of(user(task), says(attempt), task_id=task, attempt=attempt))
        for task in ("apple", "plum")
        for attempt in "12"
    ]
    # The second run's own id is the first one's id in Cuebook.
    Run.objects.filter(pk=runs[1].pk).update(source_id=str(runs[0].pk))
    set_outcomes(runs[0].project, owner, "t.csv", table.format(first=runs[0].pk).encode())
    assert outcomes() == expected
