"""Every route, under the least standing that may use it. A new route needs its line here.

A line is a method and the route's pattern without its converters. It may end in a query string,
and a route may have several lines. `/api/v1/` is written as `api/`.
"""

import re
from typing import NamedTuple

from django.urls import get_resolver

STANDINGS = {
    "signed out": """
        GET healthz
        GET api/schema/
        GET sign-in/
        POST sign-in/
        POST sign-out/
        GET sign-in/<secret>/
        GET join/<secret>/
        POST join/<secret>/
        GET gateway/<rest>
    """,
    "outsider": """
        GET
        GET account/
        POST account/password/
        POST account/tokens/
        POST account/tokens/<token_id>/revoke/
        POST projects/
        POST demo/
        POST upload/
        GET api/projects/
        GET api/runs/
        GET api/runs/?q=Porto
    """,
    "viewer": """
        GET projects/<project_name>/
        GET projects/<project_name>/?category=entity
        GET projects/<project_name>/?review=any
        GET projects/<project_name>/?reminder=harmful
        GET projects/<project_name>/?rating_origin=person
        GET projects/<project_name>/agreement/
        GET projects/<project_name>/memory/
        GET projects/<project_name>/?outcome=failure
        GET projects/<project_name>/causes/
        GET projects/<project_name>/causes/report/
        GET projects/<project_name>/causes/runs/?cause=No+reason+or+note+yet
        GET projects/<project_name>/dashboard/
        GET projects/<project_name>/dashboard/matches/
        GET projects/<project_name>/datasets/
        GET projects/<project_name>/datasets/?kind=labels
        GET projects/<project_name>/download/
        GET projects/<project_name>/experiments/
        GET projects/<project_name>/gateway/
        GET projects/<project_name>/grading/
        GET projects/<project_name>/import/
        GET projects/<project_name>/arrivals/
        GET projects/<project_name>/jobs/
        GET projects/<project_name>/outcomes.csv
        GET projects/<project_name>/pivot-tests/
        GET projects/<project_name>/plans/
        GET projects/<project_name>/plans/<measurement_id>/
        GET projects/<project_name>/plans/<measurement_id>/figures.json
        GET projects/<project_name>/plans/<measurement_id>/probe.json
        GET projects/<project_name>/questions/
        GET projects/<project_name>/questions/<question_id>/
        GET projects/<project_name>/queues/
        GET projects/<project_name>/queues/<queue_id>/
        GET projects/<project_name>/replays/
        GET projects/<project_name>/replays/estimate/
        GET projects/<project_name>/retention/
        GET projects/<project_name>/retention/<comparison_id>/
        GET projects/<project_name>/settings/
        GET projects/<project_name>/suggestions/
        GET projects/<project_name>/tasks/
        GET projects/<project_name>/tasks/batches/
        GET projects/<project_name>/tasks/comparison/
        GET projects/<project_name>/metadata/
        GET runs/<run_id>/
        GET runs/<run_id>/calls/
        GET runs/<run_id>/compare/
        GET runs/<run_id>/compare/replays/
        GET runs/<run_id>/context/?turn=5
        GET runs/<run_id>/details/
        GET runs/<run_id>/download/
        GET runs/<run_id>/download/?as=atif
        GET runs/<run_id>/growth/
        GET runs/<run_id>/memory/?turn=5
        GET runs/<run_id>/next/?review=any
        GET runs/<run_id>/outline/
        GET runs/<run_id>/pivot-tests/
        GET runs/<run_id>/previous/?category=entity
        GET runs/<run_id>/samples/
        GET runs/<run_id>/sizes/
        GET runs/<run_id>/stretch/
        GET runs/<run_id>/task/
        GET runs/<run_id>/turns/<turn>/
        GET runs/<run_id>/turns/<turn>/text/
        GET images/<sha256>/
        GET events/<event_id>/
        GET events/<event_id>/calls/
        GET datasets/<dataset_id>/
        GET datasets/<dataset_id>/download/?file=labels.jsonl
        GET experiments/<experiment_id>/
        GET trees/<tree_id>/
        GET imports/<job_id>/
        GET jobs/<job_id>/progress/
        GET api/projects/<project_name>/
        GET api/projects/<project_name>/agreement/
        GET api/projects/<project_name>/batches/
        GET api/projects/<project_name>/causes/
        GET api/projects/<project_name>/comparison/?a=first&b=first
        GET api/projects/<project_name>/datasets/
        POST api/projects/<project_name>/datasets/preview/
        GET api/projects/<project_name>/download/
        GET api/projects/<project_name>/grading/
        GET api/projects/<project_name>/pivot-tests/
        GET api/projects/<project_name>/memory-settings/
        GET api/projects/<project_name>/plans/
        GET api/projects/<project_name>/reasons/
        GET api/projects/<project_name>/queues/
        GET api/runs/?project=airline&category=entity
        GET api/runs/<run_id>/
        GET api/runs/<run_id>/context/?turn=5&policy=sam&tokens=400
        GET api/runs/<run_id>/download/
        GET api/runs/<run_id>/findings/
        GET api/runs/<run_id>/grade/
        GET api/runs/<run_id>/labels/
        GET api/runs/<run_id>/memory/
        GET api/runs/<run_id>/pivot-tests/
        GET api/runs/<run_id>/pivots/
        GET api/runs/<run_id>/suggestions/
        GET api/runs/<run_id>/turns/
        GET api/recalls/<event_id>/ratings/
        GET api/datasets/<dataset_id>/
        GET api/datasets/<dataset_id>/download/?file=labels.jsonl
        GET api/experiments/<experiment_id>/
        GET api/jobs/<job_id>/
        GET api/queues/<queue_id>/
        GET api/projects/<project_name>/questions/
        GET api/questions/<question_id>/
        GET api/questions/<question_id>/answers/
    """,
    "reviewer": """
        POST projects/<project_name>/datasets/
        POST projects/<project_name>/causes/change/
        POST projects/<project_name>/grading/mark/
        POST projects/<project_name>/grading/tools/
        POST projects/<project_name>/outcomes/
        POST projects/<project_name>/tasks/batches/change/?batch=first
        POST projects/<project_name>/replays/start/
        POST projects/<project_name>/upload/
        POST projects/<project_name>/mappings/
        GET runs/<run_id>/action/?turn=5
        POST runs/<run_id>/ask/
        POST runs/<run_id>/labels/
        POST runs/<run_id>/outcome/
        POST runs/<run_id>/pivot-rows/
        POST runs/<run_id>/pivot-tests/
        POST runs/<run_id>/undo/
        POST labels/<label_id>/accept/
        POST labels/<label_id>/withdraw/
        POST projects/<project_name>/questions/
        POST questions/<question_id>/edit/
        POST questions/<question_id>/answers/<run_id>/
        POST api/projects/<project_name>/questions/
        PATCH api/questions/<question_id>/
        PUT api/questions/<question_id>/answers/<run_id>/
        DELETE api/questions/<question_id>/answers/<run_id>/
        POST queues/<queue_id>/next/
        POST queues/<queue_id>/skipped/
        POST items/<item_id>/skip/
        POST items/<item_id>/submit/
        POST api/projects/<project_name>/datasets/
        POST api/projects/<project_name>/causes/
        PATCH api/projects/<project_name>/grading/
        POST api/projects/<project_name>/otlp/v1/traces
        POST api/projects/<project_name>/outcomes/
        POST api/projects/<project_name>/replays/
        POST api/runs/?project=airline
        PATCH api/runs/<run_id>/
        POST api/runs/<run_id>/labels/
        POST api/runs/<run_id>/pivots/
        POST api/runs/<run_id>/recalls/
        POST api/recalls/<event_id>/ratings/
        POST api/labels/<label_id>/accept/
        DELETE api/labels/<label_id>/
        POST api/queues/<queue_id>/claim/
        POST api/items/<item_id>/skip/
        POST api/items/<item_id>/submit/
        POST gateway/<project_name>/<name>/v1/chat/completions
        POST gateway/<project_name>/<name>/v1/messages
        POST gateway/<project_name>/<name>/v1/messages/count_tokens
        POST gateway/<project_name>/<name>/v1/responses
        POST gateway/<project_name>/<name>/v1/responses/input_tokens
        POST gateway/<project_name>/<name>/v1/responses/compact
        GET gateway/<project_name>/<name>/v1/models
        POST gateway/<project_name>/<name>/v1/outcome
    """,
    "owner": """
        GET projects/<project_name>/delete/
        POST projects/<project_name>/delete/
        POST projects/<project_name>/causes/
        POST projects/<project_name>/causes/regroup/
        POST projects/<project_name>/experiments/
        POST projects/<project_name>/gateway/
        POST projects/<project_name>/pivot-tests/
        POST runs/<run_id>/samples/
        POST projects/<project_name>/plans/
        POST projects/<project_name>/plans/<measurement_id>/
        POST projects/<project_name>/plans/<measurement_id>/judge/
        GET projects/<project_name>/queues/new/
        POST projects/<project_name>/queues/new/
        GET projects/<project_name>/queues/<queue_id>/edit/
        POST projects/<project_name>/queues/<queue_id>/edit/
        POST projects/<project_name>/replays/
        GET projects/<project_name>/replays/scoring/estimate/
        POST projects/<project_name>/replays/scoring/start/
        POST projects/<project_name>/retention/
        POST projects/<project_name>/retention/<comparison_id>/
        POST projects/<project_name>/settings/categories/
        POST projects/<project_name>/settings/guidelines/
        POST projects/<project_name>/settings/invitations/
        POST projects/<project_name>/settings/invitations/<invitation_id>/revoke/
        POST projects/<project_name>/suggestions/
        GET runs/<run_id>/adjudicate/
        POST runs/<run_id>/adjudicate/reopen/
        POST runs/<run_id>/adjudicate/settle/
        GET runs/<run_id>/delete/
        POST runs/<run_id>/delete/
        GET runs/<run_id>/original/
        POST projects/<project_name>/reread/
        GET imports/<job_id>/mapping/
        POST imports/<job_id>/mapping/
        POST imports/<job_id>/preview/
        POST datasets/<dataset_id>/delete/
        POST experiments/<experiment_id>/resume/
        POST experiments/<experiment_id>/stop/
        POST jobs/<job_id>/cancel/
        POST jobs/<job_id>/resume/
        GET jobs/<job_id>/requests.jsonl
        POST jobs/<job_id>/replies/
        POST projects/<project_name>/models/test/
        POST jobs/<job_id>/retry/
        POST members/<member_id>/remove/
        POST members/<member_id>/role/
        POST projects/<project_name>/questions/<question_id>/
        POST questions/<question_id>/delete/
        DELETE api/questions/<question_id>/
        POST api/questions/<question_id>/ask/
        POST api/questions/<question_id>/estimate/
        POST queues/<queue_id>/close/
        POST queues/<queue_id>/delete/
        POST queues/<queue_id>/open/
        DELETE api/projects/<project_name>/
        POST api/projects/<project_name>/pivot-tests/
        PATCH api/projects/<project_name>/memory-settings/
        POST api/projects/<project_name>/queues/
        DELETE api/runs/<run_id>/
        POST api/jobs/<job_id>/cancel/
        POST api/jobs/<job_id>/retry/
    """,
}


class Route(NamedTuple):
    method: str
    pattern: str
    query: str = ""
    least: str = ""

    def __str__(self):
        return f"{self.method} {self.pattern}?{self.query}".removesuffix("?")

    def admits(self, standing):
        return list(STANDINGS).index(standing) >= list(STANDINGS).index(self.least)


ROUTES = [
    Route(method, *address.partition("?")[::2], least)
    for least, lines in STANDINGS.items()
    for method, _, address in (line.strip().partition(" ") for line in lines.strip().splitlines())
]


def configured(patterns=None, prefix=""):
    """Each pattern of the URL configuration, spelt as above, with its view."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + re.sub(r"<\w+:", "<", str(entry.pattern)).replace("api/v1/", "api/")
        if hasattr(entry, "url_patterns"):
            yield from configured(entry.url_patterns, pattern)
        else:
            yield pattern, entry.callback
