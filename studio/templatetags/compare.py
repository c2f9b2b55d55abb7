"""What the run page needs in order to offer a comparison."""

from django import template

from memory.store.models import Run
from studio.compare.attempts import other_attempts

register = template.Library()


@register.filter
def other_outcome(run: Run) -> str:
    """The outcome of the one that a comparison would open with, or nothing if there is none."""
    return other_attempts(run).values_list("outcome", flat=True).first() or ""


@register.filter
def patch_lines(text: str) -> list[tuple[str, str]]:
    """Each line of a diff with the class that colours it. Other text gives none."""
    tones = {"+": "gain", "-": "loss", "@": "muted"}
    lines = text.strip().splitlines(keepends=True) if "\n@@ " in text else []
    return [(tones.get(line[0], ""), line) for line in lines]
