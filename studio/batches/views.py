"""The task grid, the comparison of two batches, and their names."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.selection.listing import Listing
from memory.store.access import get_project, require_role
from memory.store.batches import get_batch, rename_batch, with_counts
from memory.store.models import Role
from studio.batches.comparison import BatchComparison
from studio.batches.grid import BATCHES_SHOWN, PATTERNS, TaskGrid
from studio.web.requests import Request, paginate

CHANGES_SHOWN = 25
REASONS_SHOWN = 8


def task_grid(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    listing = Listing(request.user, project, request.GET)
    batches = list(project.batches.all())
    names = request.GET.getlist("show") or [listing.chosen.get("batch", "")]
    chosen = [batch for batch in batches if batch.name in names]
    shown = (chosen or batches)[-BATCHES_SHOWN:]
    grid = TaskGrid(listing.filter.qs, shown, unbatched=not chosen)
    pattern = request.GET["pattern"] if request.GET.get("pattern") in PATTERNS else ""
    page = paginate(request, [task for task in grid.tasks if pattern in ("", task.pattern)])
    rows = grid.rows(list(page))
    context = {
        "project": project,
        "listing": listing,
        "chips": listing.chips(besides=()),
        "batches": batches,
        "shown": shown,
        "most_shown": BATCHES_SHOWN,
        "grid": grid,
        "pattern": pattern,
        "page": page,
        "rows": rows,
        "has_reasons": any(row.reason for row in rows),
    }
    return render(request, "batches/grid.html", context)


def compare_batches(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    batches = list(project.batches.all())
    context: dict[str, Any] = {"project": project, "batches": batches}
    if len(batches) > 1:
        b = get_batch(project, request.GET["b"]) if request.GET.get("b") else batches[-1]
        before_b = batches[batches.index(b) - 1]
        a = get_batch(project, request.GET["a"]) if request.GET.get("a") else before_b
        comparison = BatchComparison(a, b)
        context |= {"a": a, "b": b, "comparison": comparison}
        if comparison.paired:
            context["shifts"] = comparison.reason_shifts()[:REASONS_SHOWN]
            for name, keys in (("worse", comparison.worse), ("better", comparison.better)):
                page = Paginator(keys, CHANGES_SHOWN).get_page(request.GET.get(name))
                context |= {name: page, f"{name}_tasks": comparison.changes(list(page))}
    return render(request, "batches/comparison.html", context)


def batch_list(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name)
    page = paginate(request, with_counts(project.batches.order_by("-pk")))
    return render(request, "batches/list.html", {"project": project, "page": page})


@require_POST
def change_batch(request: Request, project_name: str) -> HttpResponse:
    project = get_project(request.user, project_name, Role.REVIEWER)
    batch = get_batch(project, request.GET.get("batch", ""))
    if "remove" in request.POST:
        require_role(request.user, project, Role.OWNER)
        batch.delete()
        messages.success(request, f"Removed the batch {batch.name}. Its runs are kept.")
    else:
        rename_batch(batch, request.POST.get("name", ""))
        messages.success(request, f"The batch is now named {batch.name}.")
    return redirect("batches", project.slug)
