"""What the run page needs in order to offer a comparison."""

from django import template

from memory.store.models import Run
from studio.compare.attempts import other_attempts

register = template.Library()


@register.filter
def other_attempt(run: Run) -> Run | None:
    return other_attempts(run).first()
