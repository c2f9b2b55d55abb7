import pytest

from annotation.kinds import Rating
from annotation.models import Label
from memory.store.models import StoredEvent
from tests.support.commands import command
from tests.support.memory_model import memory_model, stage_of
from tests.support.model_server import error
from tests.support.studio import finish_jobs, signed_in

ASSESS = (
    "assess",
    "--project",
    "airline",
    "--committee",
    "default",
    "judge",
    "--assessor",
    "judge",
)


@pytest.fixture
def recalls(runs, server):
    command("replay", "--project", "airline", "--engine", "model", "--reminders", "off")
    server.requests.clear()
    found = list(StoredEvent.objects.filter(kind="recall").order_by("pk"))
    assert len(found) > 1
    return found


def test_scores_become_model_labels_with_their_grounds(recalls, server, reviewer):
    assert command(*ASSESS, "--limit", 1)[1]["scored"] == 1
    assert command(*ASSESS)[1]["scored"] == len(recalls) - 1
    labels = Label.objects.all()
    assert {(each.origin, each.author, each.credit) for each in labels} == {("model", None, "big")}
    assert [each.says for each in labels] == [
        Rating(relevance=8, coverage=6, consistency=10)
    ] * len(recalls)
    assert {each["model"] for each in server.requests if stage_of(each) == "assessor"} == {"big"}
    page = signed_in(reviewer).get(f"/events/{recalls[0].pk}/calls/").text
    assert all(text in page for text in ("0.80", "Reference by scripted", "Reference by big"))
    assert "yet to score" in command(*ASSESS)[1]["error"]


def test_a_failing_member_is_named_and_scoring_has_its_cost(recalls, server, owner):
    def answer(request):
        is_member = request["model"] == "scripted"
        return error(404, "No such model.") if is_member else memory_model()(request)

    server.then = answer
    printed = command(*ASSESS)[1]
    named = f"member scripted failed on {len(recalls)} of {len(recalls)} recalls"
    [warning] = printed["warnings"]
    assert named in warning
    assert "No such model." in warning
    page = signed_in(owner).get("/projects/airline/replays/")
    assert all(text in page.text for text in (named, "notice row warning", "Scoring: assessor"))
    scoring = [row for row in page.context["usages"] if row["purpose"] != "replay"]
    assert sum(row["all_calls"] for row in scoring) == printed["sent"] == len(server.requests)
    assert sum(row["all_tokens"] for row in scoring) == printed["spent"] > 0


def test_unreadable_scores_leave_no_label(recalls, server):
    server.then = memory_model(assessor="Pretty good.")
    status, printed = command(*ASSESS)
    assert (status, Label.objects.count()) == (1, 0)
    assert "three scores" in printed["error"]


def test_owner_sees_the_cost_and_scores_from_the_page(recalls, owner, reviewer):
    chosen, url = (
        {"committee": ["default"], "assessor": "judge"},
        "/projects/airline/replays/scoring",
    )
    assert f"{len(recalls)} recalls: about" in signed_in(owner).get(f"{url}/estimate/", chosen).text
    assert signed_in(reviewer).post(f"{url}/start/", chosen).status_code == 403
    signed_in(owner).post(f"{url}/start/", chosen)
    assert finish_jobs()[0].result["scored"] == len(recalls)
