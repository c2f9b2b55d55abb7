"""The parts about grades that other features' pages hold."""

from typing import Any

from django import template

from memory.store.grades import failure_reasons
from memory.store.grading import score_ranges, unsettled_runs
from memory.store.id_lists import as_subquery
from memory.store.models import Project
from studio.grades.forms import PassMarkForm
from studio.grades.panel import grade_panel
from studio.grades.summary import failure_summary, reason_rows

register = template.Library()
register.inclusion_tag("grades/panel.html", name="why_it_failed")(grade_panel)


@register.inclusion_tag("grades/summary.html")
def how_these_runs_fail(project: Project, ids: list[int]) -> dict[str, Any]:
    return failure_summary(project, project.runs.filter(pk__in=as_subquery(ids)), {}, most=5)


@register.inclusion_tag("grades/commonest.html")
def commonest_failures(project: Project) -> dict[str, Any]:
    ways = reason_rows(project, failure_reasons(project), {"outcome": "failure"})
    return {"project": project, "ways": ways[:5], "unsettled": unsettled_runs(project).count()}


@register.inclusion_tag("grades/question.html", takes_context=True)
def pass_mark_question(
    context: template.Context, project: Project, ids: list[int]
) -> dict[str, Any]:
    """Asked for as long as some of these runs have scores and no outcome."""
    unsettled = unsettled_runs(project).filter(pk__in=as_subquery(ids))
    ranges = score_ranges(unsettled)
    return {
        **context.flatten(),  # type: ignore[dict-item]
        "project": project,
        "unsettled": unsettled.count() if ranges else 0,
        "form": PassMarkForm(ranges),
    }
