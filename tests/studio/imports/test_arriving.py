"""Importing from an evaluation that is still running, and looking at runs meanwhile."""

import json
import threading
import time

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memory.store.models import Project, Run, SourceFile
from studio.imports import watching
from studio.imports.enqueue import import_job
from studio.imports.watching import FolderWatcher
from studio.jobs.running import run_job
from tests.support.logs import LOGS, atif, json_lines, message, write_files
from tests.support.studio import finish_jobs, signed_in


def row(number):
    said = [message("user", f"What is {number} and 1?"), message("assistant", str(number + 1))]
    return {"task_id": str(number), "messages": said}


@pytest.fixture
def change(project, owner, tmp_path, monkeypatch):
    """Write files into a watched folder. Gives the report of the import that follows."""
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0)
    watcher = FolderWatcher(tmp_path, import_job(owner, project, [tmp_path], replay=False))
    finish_jobs()

    def write(files):
        write_files(tmp_path, files)
        watcher.note(tmp_path / name for name in files)
        watcher.import_settled()
        return next((job.result for job in finish_jobs()), None)

    return write


def test_only_what_changed_is_read_and_a_late_report_finds_its_run(change):
    log = LOGS["mini-swe-agent 1.1"][1]
    change({f"trajs/{task}/{task}.traj.json": log | {"instance_id": task} for task in ("A", "B")})
    failed = {"resolved": False, "tests_status": {"FAIL_TO_PASS": {"failure": ["test_port"]}}}
    report = change({"logs/A/report.json": {"A": failed}})
    run = Run.objects.get(task_id="A")
    assert (report["runs"], report["skipped"], run.outcome) == ([run.pk], [], "failure")
    assert run.reasons.filter(subject="test_port").exists()
    whole = {"resolved_ids": ["B"], "unresolved_ids": ["A"]}
    assert change({"results.json": whole})["outcomes"] == {"success": 1}
    assert change({"run.log": "Started"}) is None


def test_a_trials_late_result_grades_its_log(change):
    change({"t1/agent/trajectory.json": atif(), "other.json": row(1)})
    result = {
        "trial_name": "t1",
        "task_name": "port",
        "verifier_result": {"rewards": {"reward": 1}},
    }
    report = change({"t1/result.json": result, "t1/verifier/reward.txt": "1"})
    assert (report["outcomes"], report["skipped"], Run.objects.count()) == ({"success": 1}, [], 2)


def test_a_growing_file_leaves_one_original_one_batch_and_no_old_complaint(change, project):
    whole = json_lines(map(row, range(6)))
    assert change({"out.jsonl": whole[: len(whole) // 2 - 20]})["rejected_count"] == 1
    assert change({"out.jsonl": whole})["imported"] == 4
    assert SourceFile.objects.get().runs.count() == project.batches.get().runs.count() == 6
    assert [job.result["rejected"] for job in project.jobs.all()] == [[], []]


def test_files_and_folders_that_are_moved_in_are_noticed(project, owner, tmp_path, monkeypatch):
    folder = tmp_path / "watched"
    folder.mkdir()
    watcher, stop = FolderWatcher(folder, import_job(owner, project, [folder])), threading.Event()
    time.sleep(0.02)  # A file's times come from a coarser clock.
    write_files(folder, {"before.json": row(1)})
    elsewhere = write_files(tmp_path / "trial", {"a.json": row(2)})

    def tick():
        if elsewhere.exists():
            elsewhere.rename(folder / "trial")
        if folder / "trial" in watcher.pending:
            stop.set()

    monkeypatch.setattr(watcher, "import_settled", tick)
    watcher.follow(stop)
    assert folder / "before.json" in watcher.pending


def test_an_opened_run_is_replayed_first_and_only_once(project, owner, tmp_path):
    write_files(tmp_path, {"a.jsonl": json_lines(map(row, range(3)))})
    client = signed_in(owner)
    empty = client.get("/projects/airline/arrivals/").json()
    run_job(import_job(owner, project, [tmp_path]).pk, enqueue_parts=False)
    assert client.get("/projects/airline/arrivals/").json()["stamp"] != empty["stamp"]
    runs = list(Run.objects.order_by("pk"))
    client.get(f"/runs/{runs[2].pk}/")
    assert [run.replays.count() for run in runs] == [0, 0, 1]
    finish_jobs()
    assert [run.replays.count() for run in runs] == [1, 1, 1]


def test_the_home_page_offers_the_project_that_has_the_runs(ingest, owner, member):
    ingest({"a.json": row(1)})

    def drop(user, address="/upload/"):
        files = [SimpleUploadedFile(f"{n}.json", json.dumps(row(n)).encode()) for n in (2, 1)]
        return signed_in(user).post(address, {"files": files})

    assert "Add what is new to Airline" in drop(owner).text
    assert Project.objects.count() == 1
    assert drop(member("outsider", None)).status_code == 302
    drop(owner, "/upload/?another=1")
    assert [job.result["imported"] for job in finish_jobs()] == [2, 2]
