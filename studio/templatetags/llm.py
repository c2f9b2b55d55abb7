"""What the parts in templates/llm need, so that a page has only to include them."""

from django import template
from django.db.models import Sum

from studio.jobs.models import Job
from studio.llm.specs import model_names

register = template.Library()


@register.simple_tag
def configured_models() -> list[str]:
    return model_names()


@register.filter
def tokens_spent(job: Job) -> int:
    return int(job.usages.aggregate(spent=Sum("tokens", default=0))["spent"])
