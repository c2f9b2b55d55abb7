"""The run page's part about questions."""

from typing import Any

from django import template

from annotation.questions.access import questions_of
from memory.store.access import has_role
from memory.store.models import Role, Run
from studio.questions.results import answer_rows

register = template.Library()


@register.inclusion_tag("questions/panel.html", takes_context=True)
def run_answers(context: template.Context, run: Run) -> dict[str, Any]:
    user = context["request"].user
    rows = answer_rows(user, questions_of(run.project), [run])
    return {
        "project": run.project,
        "rows": rows,
        "may_answer": rows and has_role(user, run.project, Role.REVIEWER),
    }
