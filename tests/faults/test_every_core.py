"""A command spreads its work over processes, and none outlives it."""

import json
import os
import signal
import zipfile

import psutil
import pytest

from studio.system.cores import usable_cores
from tests.support.bookings import booking_steps, chat_record
from tests.support.faults import assert_all_stop, sql, value
from tests.support.installation import installed, wait_for

pytestmark = [pytest.mark.once, pytest.mark.skipif(usable_cores() < 2, reason="one core")]

RUNS = 160


def lines(numbers):
    records = (chat_record(booking_steps(f"G{n}", rooms=1), id=n, success=True) for n in numbers)
    return "".join(json.dumps(record) + "\n" for record in records)


def test_an_import_that_is_killed_or_interrupted_leaves_no_process_and_can_be_finished(tmp_path):
    with installed(tmp_path) as cuebook:
        (tmp_path / "runs").mkdir()
        (tmp_path / "runs" / "plain.jsonl").write_text(lines(range(10, RUNS)))
        with zipfile.ZipFile(tmp_path / "runs" / "packed.zip", "w") as archive:
            archive.writestr("a.jsonl", lines(range(5)))
            archive.writestr("b.jsonl", lines(range(5, 10)))
        cuebook.json("login")

        def parts_under_way():
            running = "SELECT count(*) FROM studio_job WHERE state = 'running' AND parent_id > 0"
            return value(cuebook, f"{running} AND worker LIKE '%:{command.pid}'")

        # A shell's background job passes on that it ignores Ctrl-C, but not a handler.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for ending in (signal.SIGINT, signal.SIGKILL):
            command = cuebook.start("ingest", "runs", "--project", "hotel")
            wait_for(lambda: parts_under_way() > 1)
            family = psutil.Process(command.pid).children(recursive=True)
            os.kill(command.pid, ending)
            command.wait(60)
            assert_all_stop(family)
            assert ending == signal.SIGKILL or not parts_under_way()
        assert "Traceback" not in cuebook.log

        assert cuebook.json("ingest", "runs", "--project", "hotel")["duplicates"] == RUNS
        assert sql(cuebook, "SELECT count(*) FROM store_replay GROUP BY run_id") == [(1,)] * RUNS
        kept = (
            "SELECT name, count(*) FROM store_sourcefile f JOIN store_run ON source_file_id = f.id"
        )
        assert sorted(sql(cuebook, f"{kept} GROUP BY name")) == [
            ("packed.zip", 10),
            ("plain.jsonl", RUNS - 10),
        ]
