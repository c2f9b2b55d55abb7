import pytest
from django.urls import reverse

from studio.jobs.models import Job
from studio.retention.jobs import comparison_of
from tests.support.long_runs import unprompted_booking
from tests.support.studio import api_as, finish_jobs, signed_in
from tests.support.turns import says, transcript_of, user

FORM = {"percent": 30, "runs": 200, "sweep": "on"}


@pytest.fixture
def url(project):
    return reverse("retention", args=[project.slug])


def compared(owner, url, **changes):
    assert signed_in(owner).post(url, FORM | changes).status_code == 302
    return finish_jobs()[-1]


def test_an_owner_compares_and_a_viewer_reads_the_charts(owner, member, add_run, url):
    add_run(unprompted_booking("Ada"))
    add_run(unprompted_booking("Bea"))

    comparison = comparison_of(compared(owner, url))

    page = signed_in(member("vi", "viewer")).get(url).text
    assert (comparison.runs, comparison.policies["sam"].values) == (2, 8)
    assert comparison.policies["sam"].missed < comparison.policies["recent-k"].missed
    assert page.count("data-figure") == 2
    assert "proxy for task success" in page
    assert "SAM, pages of 500" in page


def test_a_sample_without_a_sweep_leaves_the_earlier_comparison_standing(owner, add_run, url):
    add_run(unprompted_booking("Ada"))
    add_run(unprompted_booking("Bea"))
    first = compared(owner, url)

    second = compared(owner, url, runs=1, sweep="")

    assert comparison_of(second).runs == 1
    assert signed_in(owner).get(url).text.count("data-figure") == 1
    assert signed_in(owner).get(f"{url}{first.pk}/").text.count("data-figure") == 2
    assert signed_in(owner).get(f"{url}{second.pk + 1}/").status_code == 404


def test_runs_without_calls_fail_with_what_to_do(owner, add_run, url):
    add_run(transcript_of(user("Hello."), says("Hello.")))

    assert compared(owner, url).state == Job.State.FAILED
    assert "Import longer runs" in signed_in(owner).get(url).text


def test_only_an_owner_starts_one_and_only_with_a_sound_budget(owner, reviewer, member, url):
    assert signed_in(reviewer).post(url, FORM).status_code == 403
    assert signed_in(member("out", None)).get(url).status_code == 404
    assert signed_in(owner).post(url, FORM | {"percent": 0}).status_code == 400
    assert not Job.objects.exists()


@pytest.mark.parametrize("policy", ["sam", "recent-k", "discard-tool", "summary"])
def test_the_context_route_gives_whole_exchanges_at_any_budget(reviewer, add_run, policy):
    run, api = add_run(unprompted_booking()), api_as(reviewer)

    for tokens in (1, 30, 80, 250, 10**6):
        query = {"turn": 12, "policy": policy, "tokens": tokens}
        answer = api.get(f"/api/v1/runs/{run.pk}/context/", query).json()

        messages = answer["messages"]
        assert answer["tokens"] <= tokens
        assert [message["role"] for message in messages[:2]] == ["system", "user"]
        for message, following in zip(messages, [*messages[1:], {"role": ""}], strict=True):
            assert message["content"] or message["tool_calls"]
            assert bool(message["tool_calls"]) == (following["role"] == "tool")
