"""The parts about pivot tests that pages hold."""

from typing import Any

from django import template

from annotation.kinds import Pivot
from annotation.models import PivotTest
from annotation.pivot_tests.pivots import pivots_to_test
from memory.rollouts.statistics import fisher_p
from memory.store.models import Run
from studio.labelling.review import Review
from studio.pivot_tests.results import rates_of

register = template.Library()
register.filter(rates_of)


@register.inclusion_tag("pivot_tests/panel.html")
def pivot_test_panel(review: Review) -> dict[str, Any]:
    run, pivots = review.run, []
    if any(label.kind == Pivot.kind for label in review.labels):
        pivots = pivots_to_test(review.user, Run.objects.filter(pk=run.pk))
    return {
        "run": run,
        "pivots": [one for one in pivots if one.reminder or one.tests],
        "is_tested": all(one.tests for one in pivots if one.reminder),
    }


@register.filter
def p_value(test: PivotTest) -> float:
    told, untold = test.with_reminder, test.without_reminder
    return fisher_p(told.right, told.scored, untold.right, untold.scored)
