"""What the run page needs in order to offer a comparison."""

from django import template

from memory.store.models import Run
from studio.compare.attempts import other_attempts

register = template.Library()


@register.filter
def other_attempt(run: Run) -> Run | None:
    return other_attempts(run).first()


@register.filter
def patch_lines(text: str) -> list[tuple[str, str]]:
    """Each line of a diff with the class that colours it. Other text gives none."""
    tones = {"+": "gain", "-": "loss", "@": "muted"}
    lines = text.strip().splitlines(keepends=True) if "\n@@ " in text else []
    return [(tones.get(line[0], ""), line) for line in lines]
