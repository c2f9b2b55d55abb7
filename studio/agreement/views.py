"""The agreement page."""

from django.http import HttpResponse
from django.shortcuts import render

from annotation.agreement.acceptance import acceptance_in
from annotation.agreement.adjudication import disputes_in
from annotation.agreement.loading import opinions_in
from annotation.agreement.report import against_people, among, anchored_runs
from annotation.labels.categories import category_titles
from memory.store.access import get_project, runs_for
from studio.agreement.scope import AgreementScope, case_url
from studio.web.requests import Request, paginate


def agreement(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    scope = AgreementScope(request.user, project, request.GET)
    opinions = opinions_in(project, scope.labels)
    standings = [against_people(opinions, speaker, scope.k) for speaker in opinions.speakers]
    disputes = sorted(disputes_in(scope.labels), key=lambda case: bool(case.finals))
    unsettled = [case for case in disputes if not case.finals]
    page = paginate(request, disputes, 20)
    runs = runs_for(request.user).in_bulk([case.run_id for case in page])
    query = scope.listing.query_string
    context = {
        "project": project,
        "scope": scope,
        "chips": scope.listing.chips(besides=["queue"]),
        "queues": project.queues.order_by("-pk"),
        "hidden_items": scope.listing.filter.hidden_count(),
        "people": among(opinions, "person", scope.k),
        "imports": among(opinions, "import", scope.k),
        "anchored_runs": anchored_runs(opinions),
        "acceptance": acceptance_in(scope.labels_on_the_runs, opinions),
        "reviewers": [standing for standing in standings if standing.speaker.is_person],
        "others": [s for s in standings if not s.speaker.is_person and not s.agreement.is_empty],
        "category_titles": category_titles(project),
        "page": page,
        "disputes": [(case, runs[case.run_id], case_url(case, query)) for case in page],
        "unsettled_count": len(unsettled),
        "first_url": case_url(unsettled[0], query) if unsettled else "",
    }
    return render(request, "agreement/agreement.html", context)
