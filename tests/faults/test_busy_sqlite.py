"""SQLite has one writer at a time. benchmarks/busy_import.py does this at 100 MB."""

import time

from tests.support import faults
from tests.support.bookings import booking_steps, chat_record
from tests.support.installation import installed, wait_for
from tests.support.synthetic import synthetic_run


def test_twenty_reviewers_save_every_label_through_an_import_and_an_export(tmp_path):
    with installed(tmp_path, "", "") as site:
        owner = faults.Owner(site.serve())
        [run] = owner.add_project("hotel", [chat_record(booking_steps())])
        ledgers = [synthetic_run(number) for number in range(50)]
        with faults.labelling(faults.reviewers_of(site, "hotel", 20), run, pause=3) as saves:
            job = owner.upload("hotel", ledgers).json()["id"]
            while owner.job(job)["state"] in faults.ACTIVE:
                assert faults.half_written_runs(site) == []
                time.sleep(0.2)
            assert len(owner.job(job)["result"]["runs"]) == 50
            assert owner.ended(owner.export("hotel").json()["id"])["state"] == "done"
            wait_for(lambda: len(saves) >= 20)
        assert {save.status for save in saves} == {201}
        faults.assert_nothing_lost_or_doubled(site, run, saves)
        assert "locked" not in site.log
