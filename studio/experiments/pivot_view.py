"""Testing a rollout's pivots: how often it succeeds from there, with a reminder and without."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotation.door import labels_for
from annotation.kinds import Pivot
from memory.errors import NotFound
from memory.rollouts.tables import interval, p_value, points
from memory.store.access import get_run, has_role
from memory.store.models import Role
from studio.experiments.models import Experiment, StoredRollout
from studio.experiments.reading import branches_of, caveat_of, experiments_for
from studio.experiments.starting import create_pivot_test, role_to_run
from studio.experiments.views import progress_of
from studio.jobs.queue import start
from studio.web import Request, number

ATTEMPTS = 10


def pivot_tests(request: Request, run_id: int) -> HttpResponse:
    user = request.user
    run = get_run(user, run_id, Role.REVIEWER if request.method == "POST" else Role.VIEWER)
    pivots = labels_for(user).filter(run=run, kind=Pivot.kind).order_by("turn", "pk")
    if request.method == "POST":
        pivot = pivots.filter(pk=number(request.POST, "pivot")).first()
        if pivot is None:
            raise NotFound("That pivot is no longer marked on this run. Reload the page.")
        test = create_pivot_test(user, pivot, number(request.POST, "attempts", ATTEMPTS))
        assert test.job
        start(test.job)
        return redirect("pivot-tests", run.pk)

    source = StoredRollout.objects.filter(run=run).select_related("experiment").first()
    tests = experiments_for(user).filter(pivot__run=run).select_related("job", "pivot", "project")
    context: dict[str, Any] = {
        "project": run.project,
        "run": run,
        "source": source,
        "pivots": pivots,
        "attempts": ATTEMPTS,
        "tests": [_test(request, test) for test in tests.order_by("-pk")],
    }
    if source:
        role = role_to_run(source.experiment.design, is_pivot_test=True)
        context["may_test"] = has_role(user, run.project, role)
        context["caveat"] = caveat_of(source.experiment)
    return render(request, "experiments/pivot_tests.html", context)


def _test(request: Request, test: Experiment) -> dict[str, Any]:
    report = branches_of(test)
    rollouts = list(test.rollouts.select_related("run").order_by("attempt"))
    return progress_of(request, test) | {
        "report": report,
        "rows": [
            (arm, interval(arm.rate), [each for each in rollouts if each.arm == arm.arm])
            for arm in report.arms
        ],
        "difference": "" if report.difference is None else points(report.difference),
        "p": "" if report.p is None else p_value(report.p),
    }
