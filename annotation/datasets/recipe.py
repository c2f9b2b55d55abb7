"""What a dataset is made of. Recipes are stored, so fields only get added."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from memory.errors import Refused

Call = Literal["cue", "recall", "bank", "intervention"]
Rows = Literal["memory", "successful-runs", "corrected-actions", "sampled-actions"]
Count = Annotated[int, Meta(ge=0, le=100_000_000)]

CALLS: tuple[Call, ...] = ("cue", "recall", "bank", "intervention")


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: str
    format: str = ""
    rows: Rows = "memory"
    """What the rows teach: a memory model's calls, or the acting agent."""
    runs: Annotated[str, Meta(max_length=2000)] = ""
    """Which runs to read, as the run list's query string. Empty means all of them."""
    projects: Annotated[tuple[str, ...], Meta(max_length=50)] = ()
    """Further projects to draw on, besides the one that keeps the dataset."""
    calls: Annotated[tuple[Call, ...], Meta(min_length=1)] = CALLS
    min_rating: Annotated[float, Meta(ge=0, le=10)] = 7.0
    """A recall is approved when each of its three criteria reaches this."""
    silence_ratio: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """How many silences a run gives for each of its reminders."""
    include_extractive: bool = False
    """Also take text that the extractive engine wrote and no person approved."""
    successful_only: bool = False
    min_turns: Count = 0
    include_incomplete: bool = False
    include_drafts: bool = False
    """Also take the pivots that a model drafted and nobody has accepted. Their rows are flagged."""
    helped_only: bool = False
    """Of the reminders, take only those that helped in a pivot test."""
    varying_only: bool = False
    """Of the pivots, take only those where a test found the agent both right and wrong."""
    grounded_only: bool = True
    """Leave out the rows whose evidence is not in their prompt. Otherwise they are flagged."""
    max_tokens: Count = 0
    """Leave out longer rows. Zero keeps them all."""
    validation_share: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    """Of the tasks."""
    tool_calls: Literal["native", "text"] = "native"
    """Write the agent's calls as text for a model whose chat template would drop them."""
    scrub_credentials: bool = True
    scrub_emails: bool = True
    """Give each real e-mail address a stand-in."""
    outcome_weight: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """For `oat`: the outcome reward's share of the combined reward."""

    @property
    def needs_pivot_tests(self) -> bool:
        return self.helped_only or self.varying_only


def read_recipe(fields: object) -> Recipe:
    try:
        return msgspec.convert(fields, Recipe, strict=False)
    except msgspec.ValidationError as error:
        raise Refused(f"The dataset's recipe is not valid: {error}.") from None


def recipe_fields(recipe: Recipe) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(recipe))
