"""What a project's replays, scorings and judgings have sent to models, for its page."""

from typing import Any

from django.db.models import Max, Sum

from memory.store.models import Project
from studio.llm.models import ModelUsage

SUMMED = ("calls", "failures", "tokens", "latency_ms")


def usage_by_model(project: Project) -> list[dict[str, Any]]:
    """A row for each purpose and model, the one last used first."""
    totals = {f"all_{name}": Sum(name) for name in SUMMED}
    usages: Any = ModelUsage.objects.filter(project=project).values("purpose", "model")
    return [
        {
            **row,
            "title": ModelUsage.Purpose(row["purpose"]).label,
            "seconds": row["all_latency_ms"] / 1000 / (row["all_calls"] or 1),
        }
        for row in usages.annotate(newest=Max("pk"), **totals).order_by("-newest")
    ]
