from msgspec.structs import replace

from memory.store.replays import events_of, newest_replay
from studio.jobs.models import Job
from studio.jobs.running import run_here
from tests.support.bookings import booking
from tests.support.studio import api_as

SETTINGS, REPLAYS = (f"/api/v1/projects/airline/{end}/" for end in ("memory-settings", "replays"))


def test_settings_change_one_at_a_time_and_bad_ones_change_nothing(project, owner):
    api = api_as(owner)
    before = api.get(SETTINGS).json()

    assert api.patch(SETTINGS, {"reminders": "before-changes"}, format="json").status_code == 200
    for bad in ({"reminders": "loud"}, {"window_tokens": 30}):
        assert api.patch(SETTINGS, bad, format="json").status_code == 400
    assert api.get(SETTINGS).json() == before | {"reminders": "before-changes"}


def test_replay_follows_the_schedule_and_the_projects_word_on_tools(project, reviewer, add_run):
    run = add_run(booking())
    project.grading_settings = replace(
        project.grading, tools={"get_guest": True, "book_room": False}
    )
    project.save()

    started = api_as(reviewer).post(REPLAYS, {"reminders": "before-changes"}, format="json")
    assert started.status_code == 202
    run_here(Job.objects.get(pk=started.json()["id"]))

    events = events_of(newest_replay(run))
    assert [event.turn for event in events if event.kind == "intervention"] == [1, 13]
    assert api_as(reviewer).get(SETTINGS).json()["reminders"] == "selective"
    assert api_as(reviewer).post(REPLAYS, {"engine": "file:x"}, format="json").status_code == 403
