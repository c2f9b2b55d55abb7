import pytest
from django.test import Client
from django.utils import timezone

from studio.jobs.models import LEASE, Job, Worker
from tests.support.studio import api_as, signed_in

PAGE = "/projects/airline/jobs/"


def state_of(job):
    return Job.objects.get(pk=job.pk).state


def test_pages_and_the_health_check_say_why_jobs_wait(job_of, owner):
    job, client = job_of(), signed_in(owner)

    def shown():
        health = Client().get("/healthz")
        assert health.status_code == 200
        pages = [client.get(path).text for path in (PAGE, f"/jobs/{job.pk}/progress/")]
        causes = [c for c in ("No worker is running", "the broker") if all(c in p for p in pages)]
        return causes, health.json()["status"], Client().get("/healthz?worker").status_code

    Worker("gone", timezone.now() - LEASE).save()
    assert shown() == (["No worker is running"], "degraded", 503)
    Worker("deaf", timezone.now(), has_broker=False).save()
    assert shown() == (["the broker"], "degraded", 503)
    Worker("well", timezone.now()).save()
    assert shown() == ([], "ok", 200)
    assert "Count &lt;sheep&gt;" in client.get(PAGE).text


def test_only_an_owner_or_whoever_asked_steers_a_job(job_of, owner, reviewer, member):
    job = job_of(user=reviewer)
    for user, status in ((member("bo"), 403), (member("cy", None), 404)):
        assert signed_in(user).post(f"/jobs/{job.pk}/cancel/").status_code == status
        assert api_as(user).post(f"/api/v1/jobs/{job.pk}/cancel/").status_code == status
    assert state_of(job) == "queued"
    signed_in(reviewer).post(f"/jobs/{job.pk}/cancel/")
    assert state_of(job) == "cancelled"
    signed_in(owner).post(f"/jobs/{job.pk}/retry/")
    assert state_of(job) == "queued"
    assert api_as(owner).post(f"/api/v1/jobs/{job.pk}/cancel/").json()["state"] == "cancelled"
    assert api_as(reviewer).post(f"/api/v1/jobs/{job.pk}/retry/").json()["state"] == "queued"


@pytest.mark.parametrize(
    ("asked", "reached"),
    [
        ("/projects/airline/replays/?page=2", "/projects/airline/replays/?page=2"),
        ("https://elsewhere.test/", PAGE),
        ("//elsewhere.test/", PAGE),
        ("/\\elsewhere.test/", PAGE),
        ("home", PAGE),
    ],
)
def test_cancel_leads_back_only_within_the_site(job_of, owner, asked, reached):
    response = signed_in(owner).post(f"/jobs/{job_of().pk}/cancel/", query_params={"next": asked})
    assert response.url == reached
