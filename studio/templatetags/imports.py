"""The parts about imports that other features' pages hold."""

from typing import Any

from django import template

from memory.store.models import Project
from studio.imports.arriving import arrivals

register = template.Library()


@register.inclusion_tag("imports/arrivals.html")
def follow_arrivals(project: Project) -> dict[str, Any]:
    return {"project": project, **arrivals(project)}
