"""What a project tells the model that drafts for it: guidelines, categories and examples."""

from functools import cached_property
from itertools import chain, zip_longest

from django.contrib.auth.models import User
from django.db.models import F
from msgspec import Struct

from annotation.labels.access import labels_for
from annotation.labels.categories import categories_of, guidelines_of
from annotation.labels.pivots import standing_pivots
from annotation.models import Category, LabelVersion
from memory.llm.scrubbing import scrubbed_turns
from memory.store.models import Project, Run
from memory.store.turns import load_turns
from memory.text.prose import excerpt
from memory.transcript import Message, Turn

EXAMPLES_SHOWN = 3
EXAMPLES_KEPT = 12
NEWEST_CONSIDERED = 200


class Guidance(Struct, frozen=True, dict=True):
    """A job keeps this, so that its prompts stay the same while people go on reviewing."""

    guidelines: str
    categories: tuple[Category, ...]
    examples: tuple[int, ...] = ()
    """Ids of label versions, so that a deleted run leaves no text behind."""

    def examples_for(self, run: Run) -> str:
        """Never of the run's own task, even where another log gives that task another id."""
        others = (
            text
            for other, text in self._examples
            if other.task_key != run.task_key and not _is_twin(other, run)
        )
        return "\n".join(list(others)[:EXAMPLES_SHOWN])

    @cached_property
    def _examples(self) -> list[tuple[Run, str]]:
        versions = LabelVersion.objects.select_related("label__run").in_bulk(self.examples)
        kept = (versions[pk] for pk in self.examples if pk in versions)
        return [(version.label.run, _example(version)) for version in kept]


def guidance_of(user: User, project: Project) -> Guidance:
    """The examples are people's newest pivots with a cause, each category taking its turn."""
    pivots = standing_pivots(labels_for(user).filter(project=project)).filter(origin="person")
    current = LabelVersion.objects.filter(
        label__in=list(pivots.order_by("-pk").values_list("pk", flat=True)[:NEWEST_CONSIDERED]),
        number=F("label__version"),
    )
    by_category: dict[str, list[int]] = {}
    for pk, body in current.order_by("-pk").values_list("pk", "body"):
        if body and body["note"].strip():
            by_category.setdefault(body["category"], []).append(pk)
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_category.values())))
    return Guidance(guidelines_of(project), categories_of(project), tuple(in_turn)[:EXAMPLES_KEPT])


def _is_twin(one: Run, other: Run) -> bool:
    return bool(one.request) and one.request == other.request


def _example(version: LabelVersion) -> str:
    body = version.body or {}
    # Only the example's own run can show that a word in its cause is a password.
    said = Turn(0, (Message("user", body["note"]),))
    cause = scrubbed_turns([*load_turns(version.label.run), said])[-1].text
    return f"- ({body['category'] or 'no category'}) {excerpt(cause, 500)}"
