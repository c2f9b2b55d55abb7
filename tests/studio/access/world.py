"""A project that holds one of everything that a route can name, and a way to visit its routes."""

import json
import re
from functools import cached_property
from typing import NamedTuple

from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client

from annotation.agreement.adjudication import settle
from annotation.datasets.recipe import Recipe
from annotation.kinds import Action, CueVerdict, Pivot, Rating, ReminderVerdict
from annotation.labels.checks import Place
from annotation.labels.saving import save_credited_label, save_label
from annotation.questions.answers import CheckedAnswer, save_model_answer, save_own_answer
from annotation.questions.editing import question_of, save_question
from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention
from memory.plans.curves import summarise
from memory.plans.measuring import Options, Summary
from memory.plans.pairing import StepDistances
from memory.plans.probe import Probe
from memory.rollouts.design import Arm, Design
from memory.settings import PAPER, for_trigger
from memory.store.batches import add_to_batch
from memory.store.projects import ensure_project
from memory.store.replays import append_events
from studio.accounts.credentials import issue_token
from studio.datasets.jobs import export_job
from studio.experiments.enqueue import create_experiment
from studio.imports.enqueue import upload_job
from studio.jobs.running import run_here
from studio.people.members import invite
from studio.replays.enqueue import replay_job
from studio.retention.jobs import comparing_job
from tests.support.bookings import FORGETFUL_TURN, booking_steps, chat_record
from tests.support.images import image_block
from tests.support.reviewing import add_recalls, mark, queue_of, rate
from tests.support.studio import replay_run, signed_in

RUN_TEXT = "Porto"
LABEL_TEXT = "Quixotic"
SCORES = {"relevance": 1, "coverage": 2, "consistency": 3}
WRITE = re.compile(r'\s*(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "?(\w+)')
BOOKKEEPING = {"django_session", "annotation_storedclues"}


class Answer(NamedTuple):
    status: int
    text: str
    """The body, after the address that it redirects to."""
    written: set[str]
    """The tables that the request changed."""


class World:
    def __init__(self, project, member):
        roles = ("owner", "reviewer", "viewer")
        self.people = {role: member(role, role) for role in roles}
        self.people["outsider"] = member("outsider", None)
        self.project, self.owner, self.ana = project, self.people["owner"], member("ana")
        self.elsewhere = ensure_project("Elsewhere", self.people["outsider"])[0]
        self.clients = {name: _client(person) for name, person in self.people.items()}
        self.clients["signed out"] = Client()
        self._add_runs()
        self._add_labels()
        self._add_answers()
        self._add_results()

    def _add_runs(self):
        records = [
            chat_record(booking_steps(guest), task_id="1", success=guest == "Flo")
            for guest in ("Ada", "Flo", "Cy")
        ]
        records[0]["messages"][-1]["content"] = ["Done.", image_block()]
        log = ContentFile("\n".join(map(json.dumps, records)).encode())
        self.upload = run_here(upload_job(self.owner, self.project, [("runs.jsonl", log)]))
        self.run, self.second_run, _ = self.project.runs.order_by("pk")
        add_to_batch(self.project, "first", [self.run.pk])
        replay = replay_run(self.run, for_trigger(400), ExtractiveEngine())
        self.page = replay.events.filter(kind="page").first()
        (self.reminder,) = append_events(replay, [Intervention(turn=9, text="Mind the card.")])
        (self.recall,) = add_recalls(self.run)

    def _add_labels(self):
        """Every kind of speaker says something on the run. The reviewer has one label too."""
        run, ana, text = self.run, self.ana, LABEL_TEXT
        self.label = mark(self.people["reviewer"], run, 3)
        mark(ana, run, FORGETFUL_TURN, category="entity", note=text, reminder=text)
        mark(ana, self.second_run, 2, category="entity", note=text)
        rate(ana, self.recall, 9, correction=text)
        for body, place in (
            (Action(content=text), Place(run, 5)),
            (CueVerdict(verdict="bad", correction=text), Place.of_event(self.page)),
            (ReminderVerdict(verdict="harmful", correction=text), Place.of_event(self.reminder)),
        ):
            save_label(ana, body, place)
        for origin in ("model", "import"):
            save_credited_label(Pivot(note=text), Place(run, 7), origin, text)
            save_credited_label(Rating(**SCORES), Place.of_event(self.recall), origin, text)
        settle(self.owner, Pivot(note=text), Place(run, FORGETFUL_TURN))

    def _add_answers(self):
        reviewer, answer = self.people["reviewer"], CheckedAnswer("yes", LABEL_TEXT, [1])
        self.question = save_question(reviewer, question_of(reviewer, self.project, "Rude?"))
        save_model_answer(self.question, self.run, "scripted", answer)
        save_own_answer(self.ana, self.question, self.run, "no", LABEL_TEXT)

    def _add_results(self):
        owner, project = self.owner, self.project
        self.export = run_here(export_job(owner, project, Recipe(kind="labels")))
        self.retention = run_here(comparing_job(owner, project, 50, 1, sweep=False))
        self.replaying = replay_job(owner, project, project.runs.all(), PAPER, "extractive", None)
        self.experiment = create_experiment(owner, project, Design(arms=(Arm("sam", PAPER),)))
        self.tree = self.experiment.trees.create(task="1", attempt=0, failed_samples=0, nodes=())
        self.measurement = project.plan_measurements.create(
            options=Options(),
            summary=Summary("cpu", 1, False, summarise([StepDistances(1, (0.1,))]), ()),
            probe=Probe("tiny", 1, 1, 0.1, 0, (1,)),
        )
        self.secret = invite(owner, project, "viewer")
        # It is not the queue of the labelled run, so nobody is blind to those labels yet.
        self.queue = queue_of(
            owner, [project.runs.order_by("pk").last()], reviews=2, name="Second legs"
        )

    @cached_property
    def numbers(self):
        """What stands for each parameter of a route."""
        return {
            "project_name": self.project.slug,
            "run_id": self.run.pk,
            "turn": 5,
            "sha256": self.run.images.get().sha256,
            "event_id": self.recall.pk,
            "label_id": self.label.pk,
            "job_id": self.upload.pk,
            "dataset_id": self.export.result["dataset"],
            "experiment_id": self.experiment.pk,
            "tree_id": self.tree.pk,
            "measurement_id": self.measurement.pk,
            "comparison_id": self.retention.pk,
            "question_id": self.question.pk,
            "queue_id": self.queue.pk,
            "item_id": self.queue.items.get().pk,
            "member_id": self.ana.memberships.get().pk,
            "invitation_id": self.project.invitations.get().pk,
            "token_id": self.people["outsider"].tokens.get().pk,
            "secret": self.secret,
            "name": "live",
            "rest": "other",
        }

    def address(self, route, **others):
        numbers = self.numbers | others
        if route.pattern.endswith(("resume/", "replies/", "requests.jsonl")):
            numbers["job_id"] = self.replaying.pk
        path = re.sub(r"<(\w+)>", lambda name: str(numbers[name[1]]), route.pattern)
        return f"/{re.sub('^api/', 'api/v1/', path)}?{route.query}"

    def visit(self, standing, route, **others):
        """Whatever the request changes is taken back."""
        address, written = self.address(route, **others), set()
        # These fields make each request valid enough to come as far as the check of its role.
        body, kind = f"kind=labels&pivot={self.label.pk}", "application/x-www-form-urlencoded"
        if route.pattern.startswith(("api/", "gateway/")):
            body, kind = '{"kind": "labels"}', "application/json"

        def note_writes(execute, sql, parameters, many, context):
            result = execute(sql, parameters, many, context)
            if (write := WRITE.match(sql)) and ("INSERT" in write[0] or context["cursor"].rowcount):
                written.add(write[1])
            return result

        client = self.clients[standing]
        cookies = {name: cookie.value for name, cookie in client.cookies.items()}
        with transaction.atomic():
            with connection.execute_wrapper(note_writes):
                got = client.generic(route.method, address, body, kind)
                text = got.get("Location", "") + got.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        client.cookies.clear()
        client.cookies.load(cookies)
        return Answer(got.status_code, text, written - BOOKKEEPING)


def _client(person):
    """With a session for pages, and a token for the API and the gateway."""
    client = signed_in(person)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {issue_token(person)}"
    return client
