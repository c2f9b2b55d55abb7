import pytest

from annotation.kinds import Rejection
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from annotation.models import Label
from annotation.questions.answers import save_own_answer
from annotation.questions.editing import question_of, save_question
from memory.errors import Forbidden, NotFound
from memory.store.projects import ensure_project, set_role
from memory.store.saving import save_run
from studio.mcp.tools import Tools
from tests.support.diagnoses import booking
from tests.support.reviewing import mark, queue_of
from tests.support.turns import says, transcript_of, user


def test_windows_leave_nothing_out(owner, add_run):
    run, tools = add_run(booking(padding=150)), Tools(owner, "airline", "agent")
    windows = [tools.read_run(run.pk)]
    while "Call again" in windows[-1]:
        windows.append(tools.read_run(run.pk, window=len(windows) + 1))
    assert len(windows) > 1
    assert all(f"status{number} " in "".join(windows) for number in range(150))


def test_credentials_are_in_nothing_that_it_reads(owner, project, add_run):
    run = add_run(
        transcript_of(user("My password is Tiger42!"), says("Logging in as Tiger42! now"))
    )
    mark(owner, run, 1, note="It typed Tiger42! in the open.")
    question = save_question(owner, question_of(owner, project, "Careless?"))
    save_own_answer(owner, question, run, "yes", "Tiger42! is there.")

    def everything(tools):
        listed, found = tools.list_runs(), tools.search_runs("logging in")
        return list(map(str, (listed, found, tools.get_run(run.pk), tools.read_run(run.pk, 1, 1))))

    assert not any("Tiger42" in text for text in everything(Tools(owner, "airline", "agent")))
    assert all("Tiger42" in text for text in everything(Tools(owner, "airline", "agent", False)))


def test_roles_blindness_and_the_project_hold(owner, reviewer, project, add_run):
    run, tools = add_run(booking()), Tools(reviewer, "airline", "agent")
    mark(owner, run, 2, note="Quixotic")
    question = save_question(owner, question_of(owner, project, "Rude?"))
    save_own_answer(owner, question, run, "yes", "Quixotic")
    assert str(tools.get_run(run.pk)).count("Quixotic") == 2
    queue_of(owner, [run], reviews=2)
    assert "Quixotic" not in str(tools.get_run(run.pk))
    assert tools.list_runs(f"answer.{question.pk}=yes")["total"] == 0

    tools.write_draft(run.pk, 3, "It took the aisle.")
    draft = Label.objects.get(turn=3)
    assert (draft.origin, draft.author, draft.credit) == ("model", None, "agent (MCP, reviewer)")
    assert tools.list_runs(undrafted=True)["total"] == 0

    elsewhere = save_run(ensure_project("Elsewhere", reviewer)[0], booking()).run
    with pytest.raises(NotFound):
        tools.read_run(elsewhere.pk)
    set_role(project, reviewer, "viewer")
    with pytest.raises(Forbidden):
        tools.write_draft(run.pk, 2, "It added a bag.")
    with pytest.raises(Forbidden):
        tools.write_answer(run.pk, question.pk, "no", "It was polite.", [1])


def test_a_rejected_draft_is_not_given_as_a_pivot(owner, add_run):
    run, tools = add_run(booking()), Tools(owner, "airline", "agent")
    tools.write_draft(run.pk, 3, "It took the aisle.")
    assert len(tools.get_run(run.pk)["pivots"]) == 1
    save_label(owner, Rejection(model=tools.credit), Place(run, 3))
    assert tools.get_run(run.pk)["pivots"] == []
