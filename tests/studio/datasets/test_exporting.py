import hashlib
import io
import json
from zipfile import ZipFile

import pytest
from django.core.management import call_command

from annotation.datasets.kinds import formats_of
from annotation.datasets.recipe import Recipe
from annotation.kinds import Pivot
from annotation.labels.categories import category_titles
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label, withdraw_label
from annotation.models import Label
from memory.engines.extractive import ExtractiveEngine
from memory.engines.model import ModelEngine
from memory.engines.model.answers import SILENCE
from memory.errors import NotFound
from memory.llm.client import ChatClient
from memory.replays.replay import ask
from memory.rollouts.records import BRANCH_FORMAT
from memory.settings import for_trigger
from memory.store.models import Run
from memory.store.projects import ensure_project
from memory.store.replays import append_events, events_of, newest_replay, save_replay
from memory.transcript import Transcript
from studio.datasets.folders import write_into
from studio.datasets.jobs import export_job
from studio.datasets.models import Dataset
from studio.datasets.preview import preview
from studio.datasets.versions import datasets_holding, delete_files
from studio.jobs.models import Job
from tests.support.datasets import rating, rows_for, rows_in, shop_turns, target
from tests.support.model_server import ModelServer
from tests.support.studio import api_as, finish_jobs, replay_run, signed_in
from tests.support.turns import says, turns_of, user

PAGE = "/projects/airline/datasets/"
API = "/api/v1/projects/airline/datasets/"
REMINDER = "Never refund a <b>gift</b>."


def shop(task="1", **fields):
    return Transcript(format="openai-chat", turns=shop_turns(), task_id=task, **fields)


@pytest.fixture(autouse=True)
def _unhurried_preview(monkeypatch):
    monkeypatch.setattr("studio.datasets.preview.SECONDS", 300)


@pytest.fixture
def run(add_run, reviewer):
    run = add_run(shop(answer_key={"answer": "SECRET-ANSWER"}, outcome="failure"), replay=True)
    save_label(reviewer, Pivot(reminder=REMINDER, note="SECRET-NOTE"), Place(run, 9))
    return run


@pytest.fixture
def export(capsys, tmp_path):
    """The command's exit status, its JSON and its rows."""

    def run_command(*flags, kind="sft", out=tmp_path / "out"):
        status = 0
        try:
            call_command(
                "export", "--project=airline", f"--kind={kind}", f"--out={out}", "--json", *flags
            )
        except SystemExit as stop:
            status = stop.code
        return status, json.loads(capsys.readouterr().out), rows_in(out) if out.is_dir() else []

    return run_command


def built(user, project, **recipe):
    export_job(user, project, Recipe(**{"kind": "sft"} | recipe))
    [job] = finish_jobs()
    return Dataset.objects.get(pk=job.result["dataset"])


def body(response):
    assert response.status_code == 200
    return b"".join(response.streaming_content)


@pytest.mark.parametrize("replayed", [True, False])
@pytest.mark.parametrize("kind", ["sft", "rl"])
def test_the_command_exports_a_pivot_and_an_asked_recall(add_run, reviewer, export, kind, replayed):
    run, settings = add_run(shop(), replay=replayed), for_trigger(400)
    replay = newest_replay(run) or save_replay(run, settings, "extractive", ())
    recall = ask(shop_turns(), settings, events_of(replay), 5, "order A1002", ExtractiveEngine())
    [event] = append_events(replay, [recall], origin="asked")
    save_label(reviewer, rating(2, "It went to depot 2."), Place.of_event(event))
    save_label(reviewer, Pivot(reminder=REMINDER), Place(run, 9))

    status, printed, rows = export("--format=trl", kind=kind)

    assert (status, printed["rows"]) == (0, 3)
    assert sorted(row["call"] for row in rows) == ["recall", "reminder", "silence"]
    assert "It went to depot 2." in json.dumps(rows)
    assert REMINDER in json.dumps(rows)
    names = {path.rpartition("/")[2] for path in printed["files"]}
    assert names >= {"train.jsonl", "validation.jsonl", "manifest.json"}


@pytest.mark.parametrize("replayed", [True, False])
def test_what_reviewers_send_by_the_api_reaches_every_kind_and_format(
    add_run, reviewer, export, replayed
):
    run, api = add_run(shop(), replay=replayed), api_as(reviewer)

    def post(address, **fields):
        return api.post(f"/api/v1/{address}/", fields, format="json").json()

    post(f"runs/{run.pk}/pivots", turn=1, reminder="=SUM(A1) first")
    post(f"runs/{run.pk}/pivots", turn=run.turn_count, reminder="last a\0b")
    recall = post(f"runs/{run.pk}/recalls", turn=12, intent="Where is order A1002?")
    scores = {"relevance": 2, "coverage": 2, "consistency": 2}
    post(f"recalls/{recall['id']}/ratings", correction=f"Depot 2, ghp_{'a1B2' * 9}", **scores)

    for kind in ("sft", "dpo", "kto", "rl", "labels"):
        for format in set(formats_of(kind)) - {"csv"}:
            status, printed, rows = export(f"--format={format}", "--keep-ungrounded", kind=kind)
            text = json.dumps(rows, ensure_ascii=False, default=str)
            assert (status, printed["rows"]) == (0, len(rows))
            for written in ("=SUM(A1) first", "last a␀b", "Depot 2, [CREDENTIAL]"):
                assert written in text, (kind, format)


def test_rows_hold_the_very_prompts_that_a_model_was_sent(add_run, export):
    def answer(request):
        asked_to = request["messages"][-1]["content"].splitlines()[-1]
        if "Remind" in asked_to:
            return (
                "<context_for_action>A gift.</context_for_action>" if "7" in asked_to else SILENCE
            )
        return '<knowledge turns="0">No refunds.</knowledge>' if "bank" in asked_to else "Orders."

    with ModelServer(then=answer) as server:
        replay_run(add_run(shop()), for_trigger(200), ModelEngine(ChatClient(server.spec())))

    _, _, rows = export("--silence-ratio=100")

    assert {row["call"] for row in rows} >= {"cue", "bank", "reminder", "silence"}
    assert {json.dumps(row["prompt"]) for row in rows} == {
        json.dumps(request["messages"]) for request in server.requests
    }


def test_a_label_on_an_older_replay_is_still_exported(run, reviewer, export):
    replay = newest_replay(run)
    recall = ask(shop_turns(), replay.settings, events_of(replay), 9, "A1002", ExtractiveEngine())
    [event] = append_events(replay, [recall], origin="asked")
    save_label(reviewer, rating(9), Place.of_event(event))
    replay_run(run, for_trigger(300), ExtractiveEngine())

    _, _, rows = export()

    assert [target(row)[: len(recall.text)] for row in rows_for("recall", rows)] == [recall.text]
    assert "SECRET" not in json.dumps(rows)


def test_an_empty_export_fails_and_leaves_nothing(add_run, export, tmp_path):
    add_run(shop(), replay=True)

    status, printed, _ = export()

    assert status == 1
    assert "no rows" in printed["error"]
    assert (printed["rows"], printed["files"]) == (0, [])
    assert printed["dropped"]["extractive text that no person approved"] > 0
    assert not Dataset.objects.exists()
    assert not (tmp_path / "out").exists()


def test_a_run_filter_chooses_runs_and_a_mistyped_one_is_refused(run, add_run, reviewer, export):
    save_label(reviewer, Pivot(reminder="Other."), Place(add_run(shop("2")), 3))

    assert {row["run"] for row in export("--runs=?outcome=failure&sort=turns")[2]} == {run.pk}
    assert "no run filter 'outcom'" in export("--runs=outcom=failure")[1]["error"]


def test_a_branch_that_a_reviewers_reminder_shaped_gives_no_prompt(add_run, export):
    add_run(Transcript(format=BRANCH_FORMAT, turns=shop_turns(), outcome="success"))

    status, printed, _ = export("--rows=successful-runs")

    assert status == 1
    assert ["branch from a pivot" in reason for reason in printed["dropped"]] == [True]


def test_an_earlier_export_is_replaced_but_a_users_own_file_never_is(run, export, tmp_path):
    out = tmp_path / "out"
    export(kind="rl")
    (out / "notes.txt").write_text("mine")

    assert export()[0] == 0
    assert not (out / "reward.py").exists()
    assert (out / "notes.txt").exists()

    (out / "README.md").write_text("edited")
    status, printed, _ = export()
    assert (status, (out / "README.md").read_text()) == (1, "edited")
    assert "README.md is in the way" in printed["error"]


def test_two_exports_in_one_second_are_two_versions_that_never_change(run, project, reviewer):
    api = api_as(reviewer)
    assert [api.post(API, {"kind": "sft"}, format="json").status_code for _ in "ab"] == [202, 202]
    finish_jobs()
    versions = api.get(API).json()["results"]
    addresses = [f"/api/v1/datasets/{version['id']}/download/" for version in versions]
    archives = [body(api.get(address)) for address in addresses]

    save_label(reviewer, Pivot(reminder="Refund no gift."), Place(run, 9))

    assert [version["version"] for version in versions] == [1, 2]
    assert archives[0] == archives[1] == body(api.get(addresses[0]))
    for file in versions[1]["manifest"]["files"]:
        data = body(api.get(addresses[1], {"file": file["name"]}))
        assert hashlib.sha256(data).hexdigest() == file["sha256"]
        assert file["rows"] in (None, data.count(b"\n"))
    assert api.get(addresses[0], {"file": "../db"}).status_code == 404


def test_a_run_is_known_to_be_in_the_versions_that_hold_its_text(run, project, add_run, owner):
    unlabelled = add_run(shop("2", outcome="success"))
    sft, labels = built(owner, project), built(owner, project, kind="labels")
    successes = built(owner, project, rows="successful-runs")

    assert datasets_holding(project, [run.pk]) == [sft, labels]
    assert datasets_holding(project, [unlabelled.pk, 0]) == [successes]
    delete_files(owner, sft)
    assert datasets_holding(project, [run.pk]) == [labels]


def test_a_job_delivered_twice_makes_one_version(run, project, reviewer):
    dataset = built(reviewer, project)
    Job.objects.filter(pk=dataset.job_id).update(state=Job.State.QUEUED)

    [again] = finish_jobs()

    assert again.result["dataset"] == Dataset.objects.get().pk


def test_the_preview_has_the_counts_of_the_dataset(run, project, reviewer):
    previewed = api_as(reviewer).post(f"{API}preview/", {"kind": "kto"}, format="json").json()
    manifest = built(reviewer, project, kind="kto").manifest

    assert previewed["complete"]
    assert (previewed["manifest"]["rows"], previewed["manifest"]["dropped"]) == (
        3,
        manifest.dropped,
    )
    assert manifest.rows == 3


def test_a_preview_that_runs_out_of_time_says_so_and_still_knows_the_new_labels(
    run, project, add_run, reviewer, monkeypatch
):
    built(reviewer, project)
    save_label(reviewer, Pivot(reminder="Never a gift."), Place(add_run(shop("2")), 3))
    monkeypatch.setattr("studio.datasets.preview.SECONDS", 0)

    page = signed_in(reviewer).get(PAGE).text

    assert "of 2 runs, labelled ones first" in page
    assert "1 label added." in page
    assert "rows: 2 →" not in page


@pytest.mark.parametrize(
    "recipe", [{"kind": "dpo", "format": "verl"}, {"kind": "sft", "min_rating": 11}, {}, [], "x"]
)
def test_a_bad_recipe_is_refused_before_it_becomes_a_job(reviewer, recipe):
    assert api_as(reviewer).post(API, recipe, format="json").status_code == 400
    assert not Job.objects.exists()


def test_the_page_previews_builds_and_tells_what_changed(run, add_run, reviewer):
    client = signed_in(reviewer)
    assert "Never refund a &lt;b&gt;gift" in client.get(PAGE).text

    assert client.post(PAGE, {"kind": "sft", "format": "trl"}).status_code == 302
    assert "<progress" in client.get(PAGE).text
    finish_jobs()
    first = Dataset.objects.get()
    with ZipFile(io.BytesIO(body(client.get(f"/datasets/{first.pk}/download/")))) as archive:
        assert REMINDER.encode() in archive.read("train.jsonl") + archive.read("validation.jsonl")

    save_label(reviewer, Pivot(reminder="Refund no gift."), Place(run, 9))
    save_label(reviewer, Pivot(reminder="Never a gift."), Place(add_run(shop("2")), 3))
    change = "rows: 2 → 4; reminder rows: 1 → 2; silence rows: 1 → 2; 1 label added; 1 label edited"
    assert change in client.get(PAGE).text
    assert change in client.get(f"/datasets/{built(reviewer, run.project).pk}/").text


@pytest.mark.parametrize(
    "query",
    [
        "kind=labels&format=verl",
        "kind=oat",
        "kind=dpo&rows=successful-runs",
        "kind=x",
        "min_rating=x",
    ],
)
def test_any_address_of_the_page_opens(run, reviewer, query):
    assert signed_in(reviewer).get(f"{PAGE}?{query}").status_code == 200


def test_without_labels_the_page_says_what_can_be_exported(add_run, reviewer):
    client = signed_in(reviewer)
    assert "Nothing to export yet" in client.get(PAGE).text
    run = add_run(shop(outcome="success"))
    withdraw_label(reviewer, save_label(reviewer, Pivot(reminder=REMINDER), Place(run, 2)))

    page = client.get(PAGE).text

    assert "1 successful run</a>" in page
    assert "What labelling adds" in page
    assert "Build dataset" not in page
    assert "Build dataset" in client.get(PAGE, {"rows": "successful-runs"}).text


def test_viewers_download_reviewers_build_and_owners_delete(run, project, member, reviewer, owner):
    address = f"/datasets/{built(reviewer, project).pk}/"
    viewer, outsider = signed_in(member("bo", "viewer")), signed_in(member("cy", None))

    assert body(viewer.get(f"{address}download/"))
    assert viewer.post(PAGE).status_code == 403
    assert {outsider.get(path).status_code for path in (PAGE, address, f"{address}download/")} == {
        404
    }
    assert signed_in(reviewer).post(f"{address}delete/").status_code == 403
    signed_in(owner).post(f"{address}delete/")
    assert viewer.get(f"{address}download/").status_code == 404
    assert built(reviewer, project).version == 2


def test_a_blind_reviewer_gets_no_other_label_through_a_dataset(run, project, reviewer, member):
    from annotation.models import Item, Queue

    theirs = built(reviewer, project)
    blind = member("ana")
    queue = Queue.objects.create(project=project, name="Blind", reviews_per_item=2)
    queue.reviewers.add(blind)
    Item.objects.create(queue=queue, run=run)
    api = api_as(blind)

    assert api.get(API).json()["results"] == []
    assert api.get(f"/api/v1/datasets/{theirs.pk}/download/").status_code == 403
    assert "Never refund a &lt;" not in signed_in(blind).get(PAGE).text
    api.post(API, {"kind": "labels"}, format="json")
    assert "no rows" in finish_jobs()[0].error


def test_the_preview_leaves_a_very_long_run_to_the_job(run, project, reviewer):
    project.runs.update(tokens=5_000_000)
    found = api_as(reviewer).post(f"{API}preview/", {"kind": "sft"}).json()

    assert found["complete"] is False
    assert "Counts are for 0 of 1 runs" in signed_in(reviewer).get(PAGE).text
    assert built(reviewer, project).manifest.rows


def test_the_preview_stops_within_a_run_that_gives_no_row(run, reviewer, monkeypatch):
    monkeypatch.setattr("studio.datasets.preview.GRACE_SECONDS", -300)
    found = api_as(reviewer).post(f"{API}preview/", {"kind": "sft", "max_tokens": 1}).json()
    assert found["complete"] is False


def test_an_export_that_is_cut_off_leaves_the_earlier_one_whole(
    run, export, project, reviewer, tmp_path, monkeypatch
):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")}

    def write_half(source, target):
        target.write(source.read(100))
        target.flush()
        at_the_kill.append(files())
        raise KeyboardInterrupt

    export()
    earlier, at_the_kill, later = files(), [], built(reviewer, project, kind="dpo")
    monkeypatch.setattr("shutil.copyfileobj", write_half)
    with pytest.raises(KeyboardInterrupt):
        write_into(tmp_path / "out", later)

    assert at_the_kill == [earlier]
    assert {path.name for path in (tmp_path / "out").iterdir()} == earlier.keys()


def test_addresses_are_kept_only_when_the_command_or_the_page_says_so(add_run, reviewer, export):
    turns = turns_of(user("Write to mia@gmail.com."), says("Hm."))
    run = add_run(Transcript(format="openai-chat", turns=turns))
    save_label(reviewer, Pivot(reminder="Write to mia@gmail.com."), Place(run, 1))
    client = signed_in(reviewer)

    assert "mia@gmail.com" not in json.dumps(export()[2]) + client.get(PAGE).text
    assert "mia@gmail.com" in json.dumps(export("--keep-emails")[2])
    assert "mia@gmail.com" in client.get(PAGE, {"keep_emails": "on"}).text


def test_a_label_row_has_its_categorys_title(run, project, reviewer):
    key, title = next(iter(category_titles(project).items()))
    save_label(reviewer, Pivot(category=key), Place(run, 9))
    [sample] = preview(reviewer, project, Recipe(kind="labels")).samples
    assert (sample.row["category"], sample.row["category_title"]) == (key, title)


def test_unticking_every_call_exports_nothing(run, reviewer):
    client = signed_in(reviewer)

    assert "No memory call is ticked" in client.get(PAGE, {"calls": ""}).text
    client.post(PAGE, {"kind": "sft", "calls": ""})
    finish_jobs()

    assert not Dataset.objects.exists()


def test_a_goal_resets_the_settings_and_keeps_the_lists_filter(run, reviewer):
    query = {"goal": "memory-reward", "min_turns": 99, "runs": "min_turns=2", "runs-q": "gift"}

    page = signed_in(reviewer).get(PAGE, query)

    recipe = page.context["manifest"].recipe
    assert (recipe.kind, recipe.min_turns, recipe.runs) == ("rl", 0, "min_turns=2&q=gift")
    assert 'name="runs-min_turns" value="2" checked> Turns, at least: 2' in page.text


def test_a_dataset_of_two_projects_is_for_members_of_both(run, project, owner, reviewer):
    other, _ = ensure_project("other", owner)
    Run.objects.filter(pk=run.pk).update(project=other)
    Label.objects.update(project=other)

    with pytest.raises(NotFound):
        export_job(reviewer, project, Recipe(kind="sft", projects=("other",)))
    signed_in(owner).post(PAGE, {"kind": "sft", "projects": "other"})
    finish_jobs()

    dataset = Dataset.objects.get()
    assert dataset.manifest.runs == (run.pk,)
    assert datasets_holding(other, [run.pk]) == [dataset]
    assert signed_in(owner).get(f"/datasets/{dataset.pk}/download/").status_code == 200
    assert signed_in(reviewer).get(f"/datasets/{dataset.pk}/download/").status_code == 404
    assert "Version 1" not in signed_in(reviewer).get(PAGE).text


def test_the_pivot_form_is_told_its_rows_before_it_is_saved(run, reviewer):
    def answer(**fields):
        response = signed_in(reviewer).post(f"/runs/{run.pk}/pivot-rows/", {"turn": 13, **fields})
        return response.json()["html"]

    labels = Label.objects.count()

    assert "Turn 2 has it" in answer(reminder="parcel2x went to depot 2.")
    assert "bank update, " in answer(reminder="parcel2x went to depot 2.", evidence_turn=2)
    assert Label.objects.count() == labels


def test_an_edited_draft_is_a_pair_of_texts(run, reviewer, export):
    save_credited_label(Pivot(reminder="Refund a gift."), Place(run, 9), "model", "critic")
    Label.objects.filter(origin="person").update(drafted_by="critic")

    rows = export("--kind=dpo")[2]

    assert ["Refund a gift." in row["rejected"][0]["content"] for row in rows] == [False, True]
    assert {(row["drafted_by"], row["accepted_by"]) for row in rows} == {
        ("critic", reviewer.username)
    }
