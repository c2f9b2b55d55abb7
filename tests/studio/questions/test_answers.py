import pytest

from annotation.models import Answer
from annotation.questions.answers import CheckedAnswer, save_model_answer
from annotation.questions.editing import question_of, save_question
from annotation.selection.filters import filtered_runs
from memory.errors import Refused
from memory.store.batches import add_to_batch
from tests.support.diagnoses import booking
from tests.support.questions import QUESTION
from tests.support.reviewing import queue_of
from tests.support.studio import api_as, signed_in


@pytest.fixture
def answered(owner, project, add_run):
    """A question, and a run for each of a model's answers to it."""

    def make(*values, **fields):
        question = save_question(owner, question_of(owner, project, QUESTION, **fields))
        runs = [add_run(booking(str(task))) for task in range(len(values))]
        for run, value in zip(runs, values, strict=True):
            if value:
                save_model_answer(question, run, "scripted", CheckedAnswer(value, "Because.", [1]))
        return question, runs

    return make


def put(person, question, run, value, **more):
    address = f"/api/v1/questions/{question.pk}/answers/{run.pk}/"
    return api_as(person).put(address, {"value": value, **more}, format="json")


def detail(person, question):
    return api_as(person).get(f"/api/v1/questions/{question.pk}/").json()


def picked(person, question, value, family="answer"):
    query = f"{family}.{question.pk}={value}"
    return list(filtered_runs(person, question.project, query).order_by("pk"))


def test_a_correction_stands_beside_the_models_answer_and_measures_it(answered, reviewer):
    question, runs = answered("yes", "yes", "yes", "yes", "no", "no", None)
    for run, value in zip(runs, (True, "Yes", "yes", "no", "yes", "yes"), strict=False):
        assert put(reviewer, question, run, value).json()["origin"] == "person"
    assert picked(reviewer, question, "no") == [runs[3]]
    assert picked(reviewer, question, "(none)") == [runs[6]]
    assert Answer.objects.get(run=runs[3], origin="model").value == "yes"
    [accuracy] = detail(reviewer, question)["accuracy"]
    yes = accuracy["values"][0]
    assert (yes["precision"]["share"], yes["recall"]["share"]) == (0.75, 0.6)
    assert yes["precision"]["interval"] == pytest.approx([0.1941, 0.9937], abs=1e-4)

    api_as(reviewer).delete(f"/api/v1/questions/{question.pk}/answers/{runs[3].pk}/")
    assert picked(reviewer, question, "no") == []
    assert picked(reviewer, question, "model", "answered_by") == [runs[3]]
    listed = signed_in(reviewer).get(f"/projects/airline/?answer.{question.pk}=yes").text
    assert listed.count("✓ yes") == 5


def test_rewording_drops_the_models_answers_and_keeps_peoples_if_it_means_the_same(
    answered, owner, reviewer
):
    question, runs = answered("yes", "yes")
    put(reviewer, question, runs[0], "no")
    address = f"/api/v1/questions/{question.pk}/"
    assert api_as(reviewer).patch(address, {"text": "Mine?"}, format="json").status_code == 403

    def reword(text, **more):
        return api_as(owner).patch(address, {"text": text, **more}, format="json")

    second = reword("Was the seat wrong?").json()
    assert [count["runs"] for count in second["counts"]] == [0, 1]
    assert [accuracy["version"] for accuracy in second["accuracy"]] == [1]
    assert reword("From an old page?", version=1).status_code == 409
    third = reword("Was the seat right?", same_meaning=False).json()
    assert ([count["runs"] for count in third["counts"]], third["accuracy"]) == ([0, 0], [])
    assert third["versions"][0]["text"] == QUESTION


def test_many_numbers_are_charted_in_ranges_that_the_filter_takes(answered, owner):
    question, runs = answered(*(str(n * n) for n in range(-1, 15)), "n/a", kind="number")
    counts = detail(owner, question)["counts"]
    assert counts[0] == {"value": "0..16", "runs": 6, "by_people": 0}
    assert [len(picked(owner, question, c["value"])) for c in counts] == [c["runs"] for c in counts]
    assert picked(owner, question, "169..") == runs[14:16]
    assert put(owner, question, runs[0], "nan").status_code == 400
    assert put(owner, question, runs[0], 4.0).json()["value"] == "4"
    assert detail(owner, question)["accuracy"][0]["mean_error"] == 3
    assert "Mean error" in signed_in(owner).get(f"/projects/airline/questions/{question.pk}/").text


def test_the_chart_sets_batches_side_by_side(answered, owner, project):
    question, runs = answered("yes", "yes", "yes", "no")
    add_to_batch(project, "old", [run.pk for run in runs[:2]])
    add_to_batch(project, "new", [run.pk for run in runs[2:]])
    page = signed_in(owner).get(f"/projects/airline/questions/{question.pk}/")
    value, bars = page.context["chart"][0]
    assert (value, [bar.share for bar in bars]) == ("yes", [0.75, 1, 0.5])
    assert list(filtered_runs(owner, project, bars[2].query)) == [runs[2]]


def test_a_mistyped_filter_is_refused(answered, owner, project):
    question, _ = answered("yes")
    for query in (f"answer.{question.pk}=maybe", "answer.seat=yes", "answer.999999=yes"):
        with pytest.raises(Refused):
            filtered_runs(owner, project, query)


def test_only_people_answer_a_tag(answered, owner):
    tag, [run] = answered(None, is_tag=True)
    assert put(owner, tag, run, "yes", explanation="At turn 2.").json()["turns"] == [2]
    assert picked(owner, tag, "yes") == [run]
    with pytest.raises(Refused, match="only people"):
        save_model_answer(tag, run, "scripted", CheckedAnswer("no", "Because.", [1]))


def test_a_blind_reviewer_sees_and_filters_by_only_their_own(answered, owner, reviewer):
    question, runs = answered("yes", "yes")
    queue_of(owner, runs[:1], reviews=2)
    assert picked(reviewer, question, "yes") == runs[1:]
    put(reviewer, question, runs[0], "no")
    assert picked(reviewer, question, "no") == runs[:1]
    assert detail(reviewer, question)["accuracy"] == []
    assert detail(owner, question)["accuracy"] != []


def test_answers_go_with_their_run_and_questions_with_their_project(answered, owner):
    question, runs = answered("yes", "no")
    api = api_as(owner)
    api.delete(f"/api/v1/runs/{runs[0].pk}/?confirm={runs[0].pk}")
    assert [answer.value for answer in Answer.objects.all()] == ["no"]
    api.delete("/api/v1/projects/airline/?confirm=airline")
    assert not type(question).objects.exists()
