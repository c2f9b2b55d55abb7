"""The dashboard page."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from annotation.selection.filters import NOT_GIVEN, menu_of
from annotation.suggestions.project import hit_rate
from memory.store.access import get_project
from studio.dashboard import failures, memory, progress
from studio.dashboard.bars import OUTCOMES
from studio.dashboard.cards import card_of
from studio.dashboard.outcomes import Outcomes
from studio.dashboard.scope import DashboardScope
from studio.grades.summary import failure_summary
from studio.jobs.threads import query_at_once
from studio.web.requests import Request

MAX_CHOICES = 100
Choices = list[tuple[str, str]]


@require_safe
def dashboard(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    scope = DashboardScope(request.user, project, request.GET)
    memory_panels, failure_panels, outcomes, summary, reviewed, selects, hidden = query_at_once(
        partial(memory.panels, scope),
        partial(failures.panels, scope),
        partial(Outcomes, scope),
        partial(failure_summary, project, scope.runs, scope.listing.chosen, most=8),
        partial(progress.reviewed_runs, scope),
        partial(_selects, scope),
        scope.filter.hidden_count,
    )
    sections = {
        "Where it goes wrong": failure_panels,
        "Outcomes": outcomes.panels(),
        "Memory": memory_panels,
        "Review": progress.panels(scope, outcomes.counts, reviewed),
    }
    context = {
        "project": project,
        "listing": scope.listing,
        "selects": selects,
        "others": {name: v for name, v in scope.listing.chosen.items() if name not in selects},
        "chips": scope.listing.chips(besides=selects),
        **summary,
        "outcomes": outcomes,
        "reviewed_failures": reviewed["failure"],
        "hidden_items": hidden,
        "sections": {
            title: [card for panel in panels if (card := card_of(panel, scope)).rows]
            for title, panels in sections.items()
        },
    }
    return render(request, "dashboard/dashboard.html", context)


@require_safe
def matches(request: Request, project_name: str) -> HttpResponse:
    """Loaded after the page, since it may have to fit the ranker once for each fold."""
    project = get_project(request.user, project_name)
    scope = DashboardScope(request.user, project, request.GET)
    hits = hit_rate(request.user, project, scope.runs if scope.listing.chosen else None)
    return render(request, "dashboard/matches.html", {"project": project, "hits": hits})


def _selects(scope: DashboardScope) -> dict[str, tuple[str, str, Choices]]:
    """For each filter that has a menu: its label, its value and its choices."""
    pairs = scope.filter.queryset.values("agent", "model").distinct()[:MAX_CHOICES]
    chosen = scope.listing.chosen
    choices = {}
    for name in ("agent", "model"):
        names = {pair[name] or NOT_GIVEN for pair in pairs} | {chosen.get(name, "")}
        named = [(value, "Not named" if value == NOT_GIVEN else value) for value in sorted(names)]
        if names - {"", NOT_GIVEN}:
            choices[name] = [("", f"Any {name}"), *(choice for choice in named if choice[0])]
    choices["outcome"] = [("", "Any outcome"), *OUTCOMES.items()]
    _, choices["finding"] = menu_of("finding")
    return {name: (name.capitalize(), chosen.get(name, ""), own) for name, own in choices.items()}
