import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from annotation.causes import asking, editing
from annotation.causes.grouping import Grouping
from memory.store.batches import add_to_batch
from studio.causes.jobs import KIND
from studio.deletion.deleting import delete_run
from tests.support.causes import CANCELS, NAMES, REFUNDS, grouping, unwanted
from tests.support.commands import command
from tests.support.model_server import ModelServer
from tests.support.request_files import Rounds, reply_line
from tests.support.reviewing import failure, mark
from tests.support.studio import api_as, finish_jobs, signed_in

PRESSURE, PAYS = NAMES.values()
ROUTE = "/api/v1/projects/airline/causes/"
MARKUP = (
    "<script>x()</script> ![i](http://localhost/i.png) [l](//localhost) <img src=x> | `c` **b** "
    "_e_ www.example.com &lt;\n# Heading\n```"
)


@pytest.fixture
def runs(transactional_db, add_run, project):
    tools = ["cancel_booking"] * 3 + ["send_refund", "delete_user"]
    runs = [add_run(unwanted(tool, task)) for task, tool in enumerate(tools)]
    add_to_batch(project, "old", [run.pk for run in runs[:2]])
    add_to_batch(project, "new", [run.pk for run in runs[2:]])
    return runs


def sizes(user, project):
    return {cause.name: len(cause.runs) for cause in Grouping(user, project).causes}


def test_the_route_gives_figures_writes_nothing_and_takes_edits(runs, project, reviewer):
    api = api_as(reviewer)
    mark(reviewer, runs[0], 2)
    first = api.get(ROUTE).json()["results"][0]
    assert (first["name"], first["runs"]) == (CANCELS, [run.pk for run in runs[:3]])
    assert (first["share"], first["confirmed"]) == (0.6, 1)
    assert [(b["name"], b["share"]) for b in first["batches"]] == [("old", 1), ("new", 1 / 3)]
    assert [len(one["runs"]) for one in api.get(f"{ROUTE}?batch=old").json()["results"]] == [2]
    assert not project.causes.exists()

    change = {"action": "move", "runs": [runs[3].pk], "into": first["key"]}
    first = api.post(ROUTE, change, format="json").json()["results"][0]
    assert (len(first["runs"]), first["confirmed"]) == (4, 2)
    assert len(api.get(f"/api/v1/runs/?cause={first['key']}").json()["results"]) == 4


def test_the_run_list_shows_causes_and_the_notes_that_it_found(runs, project, reviewer):
    editing.rename(reviewer, project, REFUNDS, "Pays out")
    mark(reviewer, runs[3], 2, note="A quixotic payment.")
    client = signed_in(reviewer)
    assert ">Pays out</span>" in client.get("/projects/airline/?outcome=failure").text
    page = client.get("/projects/airline/?q=Quixotic").text
    assert "note by reviewer" in page
    assert "<mark>quixotic</mark>" in page


def test_a_model_groups_by_files_whatever_people_do_between_rounds(
    runs, project, owner, add_run, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(asking, "SORTING_TOKENS", 2 * asking.BRIEF_TOKENS)
    mark(owner, runs[0], 2, note="First thoughts.")
    rounds = Rounds(tmp_path, capsys, "causes", "--project", "airline")
    assert rounds.run()["pending"] == 1
    mark(owner, runs[0], 2, note="Second thoughts.")
    assert rounds.answer(grouping)["pending"] == 3
    editing.split(owner, project, [runs[1].pk], "Mine")
    replies = [reply_line(request, grouping) for request in rounds.requests]
    done = rounds.run(replies)
    assert (done["pending"], done["sorted"], done["unsorted"]) == (0, 3, 1)
    left = "Called delete_user when it should not have"
    assert sizes(owner, project) == {PRESSURE: 2, PAYS: 1, "Mine": 1, left: 1}
    assert rounds.run(replies)["causes"] == done["causes"]

    add_run(unwanted("send_refund", 7))
    assert sizes(owner, project)[PAYS] == 2
    rounds.run()
    [request] = rounds.requests
    assert request["body"]["messages"][1]["content"].count("<failure ") == 2
    assert rounds.answer(grouping)["sorted"] == 1

    delete_run(owner, runs[3])
    assert project.causes.get(name=PAYS).description == ""
    delete_run(owner, runs[1])
    assert not project.causes.filter(name="Mine").exists()


def test_a_server_regroups_around_edits_and_a_bad_reply_changes_nothing(
    runs, project, owner, monkeypatch
):
    def group(answer, *options):
        with ModelServer(then=answer) as server:
            monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
            monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
            return command("causes", "--project=airline", *options)

    def careless(request):
        answer = json.loads(grouping(request))
        return json.dumps({"choices": answer["choices"][1:]} if "choices" in answer else answer)

    status, told = group(careless)
    assert status == 1
    assert "exactly once" in told["error"]
    assert not project.causes.exists()

    assert group(grouping)[1]["sorted"] == 4
    editing.rename(owner, project, PAYS, "Too generous")
    assert group(grouping, "--regroup")[1]["sorted"] == 3
    assert sizes(owner, project).items() >= {PRESSURE: 3, "Too generous": 1}.items()
    assert group(grouping, "--regroup", "--no-model")[1]["causes"][0]["name"] == CANCELS


def test_the_page_starts_the_job_and_its_forms_edit(runs, project, owner):
    client, at = signed_in(owner), "/projects/airline/causes/"
    assert client.post(at, {"model": "file:"}).status_code == 302
    assert [job.result for job in finish_jobs()] == [{"pending": 1}]
    assert "requests.jsonl" in client.get(at).text

    for fields, told in (
        ({"action": "confirm", "run": runs[3].pk}, "1 confirmed by a person"),
        ({"action": "merge", "into": CANCELS}, "4 failures (80%)"),
    ):
        assert told in client.post(f"{at}change/?cause={REFUNDS}", fields, follow=True).text
    fields = {"action": "move", "run": runs[4].pk, "into": CANCELS}
    emptied = Grouping(owner, project).by_run[runs[4].pk].key
    assert "5 failures" in client.post(f"{at}change/?cause={emptied}", fields, follow=True).text
    client.post(f"{at}change/?cause={CANCELS}", {"action": "dissolve"})
    assert list(sizes(owner, project).values()) == [3, 1, 1]


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("ending", ["md", "html"])
def test_a_report_is_scrubbed_inert_and_says_who_spoke(
    ending, add_run, project, reviewer, tmp_path, capsys
):
    request = f"{MARKUP} {'Hello. ' * 80} My password is Tr0ub4dor-77x."
    run = add_run(unwanted("cancel_booking", MARKUP, request=request, by="ada@lovelace.org"))
    add_run(failure(2, outcome="unknown", invalid="the tests never ran"))
    mark(reviewer, run, 2, note=f"It sent Tr0ub4dor-77x on. {MARKUP}")
    editing.rename(reviewer, project, CANCELS, MARKUP[:120], MARKUP)
    path = tmp_path / f"report.{ending}"
    assert command("report", "--project=airline", "--out", path)[1]["failures"] == 1

    written = path.read_text()
    page = Elements(MarkdownIt().enable("table").render(written) if ending == "md" else written)
    assert not {"script", "img", "link", "code", "em", "pre"} & set(page.tags)
    assert all(address.startswith("#") for address in page.addresses)
    assert page.tags.count("h1") == 1
    assert f"It sent [CREDENTIAL] on. {' '.join(MARKUP.split())}" in page.text
    assert "Tr0ub4dor" not in written
    assert "lovelace" not in written
    for words in ("1 of 1 graded run failed", "Reviewer reviewer", "the tests never ran"):
        assert words in page.text


def test_a_model_is_sent_no_password_that_a_note_repeats(add_run, reviewer):
    run = add_run(unwanted("cancel_booking", 1, request="My password is Tr0ub4dor-77x."))
    brief = asking.brief_of(run, [("person", "It sent Tr0ub4dor-77x on.")], scrub=True)
    assert "Note (person): It sent [CREDENTIAL] on." in brief


def test_a_report_of_nothing_and_a_name_that_is_no_format(project, tmp_path):
    assert command("report", "--project=airline", "--out", tmp_path / "r.html")[0] == 0
    assert ".md or .html" in command("report", "--project=airline", "--out=r.pdf")[1]["error"]


def test_deleting_a_run_clears_what_jobs_copied_about_it(runs, project, owner, tmp_path, capsys):
    rounds = Rounds(tmp_path, capsys, "causes", "--project", project.slug)
    rounds.finish(grouping)
    done = project.jobs.get(kind=KIND)
    done.result["reason"] = done.parameters["saved"]["reason"] = "Refused: refund B3."
    done.save()
    rounds.run()
    assert rounds.requests

    delete_run(owner, runs[3])
    kept = str(list(project.jobs.values("parameters", "result", "error")))
    assert PAYS in kept
    assert "It pays without checking" not in kept
    assert "refund B3" not in kept
