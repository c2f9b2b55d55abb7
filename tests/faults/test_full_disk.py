"""The home is on a 100 MB filesystem, which exists only for the server's own processes."""

import errno
import shlex
from pathlib import Path

import pytest

from tests.support.bookings import booking_steps, chat_record
from tests.support.faults import Owner
from tests.support.installation import installed, wait_for
from tests.support.requirements import OWN_MOUNTS
from tests.support.synthetic import synthetic_run

pytestmark = pytest.mark.small_disk

MEGABYTE = 2**20


def fill(path, leaving=0):
    with path.open("ab", buffering=0) as ballast:
        # Bounded, in case the path were ever on a real disk.
        with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):  # noqa: PT012
            for _ in range(110):
                ballast.write(bytes(MEGABYTE))
        ballast.truncate(ballast.tell() - leaving)


def test_a_full_disk_is_named_and_work_goes_on_once_there_is_room(tmp_path):
    with installed(tmp_path, "", "") as site:
        site.home.mkdir()
        mount = f'mount -t tmpfs -o size=100m tmpfs {shlex.quote(str(site.home))} && exec "$@"'
        site.command = [*OWN_MOUNTS, "sh", "-c", mount, "sh", *site.command]
        owner = Owner(site.serve())
        ballast = Path(f"/proc/{site.server.pid}/root{site.home}/ballast")
        [run] = owner.add_project("hotel", [chat_record(booking_steps(), success=True)])

        def label(turn):
            pivot = {"turn": turn, "note": "Long enough to need room. " * 300}
            return owner.post(f"/api/v1/runs/{run}/pivots/", json=pivot)

        # There is room for the upload, and not for its runs.
        fill(ballast, leaving=14 * MEGABYTE)
        job = owner.upload("hotel", map(synthetic_run, range(50))).json()["id"]
        # Whichever write fails first: the database's, or the copy of the original.
        wait_for(lambda: "disk is full" in site.log or "No space left" in site.log)
        ballast.unlink()
        if (stopped := owner.ended(job))["state"] == "failed":
            assert stopped["error"].startswith("The disk is full.")
            owner.post(f"/api/v1/jobs/{job}/retry/")
        assert len(owner.ended(job)["result"]["runs"]) == 50
        assert [run["turn_count"] for run in owner.listed("runs/")[1:]] == [100] * 50

        # The database goes on for a while in the room that its log has already.
        fill(ballast)
        assert "The disk is full" in owner.get("/projects/hotel/jobs/").text
        assert owner.get("/healthz").json()["disk"] == "full"
        refusal = owner.upload("hotel", [synthetic_run(50)])
        assert (refusal.status_code, refusal.json()["detail"][:17]) == (503, "The disk is full.")
        saved = [turn for turn in range(1, 9) if label(turn).status_code == 201]
        assert owner.get(f"/runs/{run}/").status_code == 200
        ballast.unlink()

        assert label(9).status_code == 201
        assert [pivot["turn"] for pivot in owner.listed(f"runs/{run}/pivots/")] == [*saved, 9]
        assert owner.upload("hotel", [synthetic_run(50)]).json()["imported"] == 1
        assert owner.ended(owner.export("hotel").json()["id"])["state"] == "done"
