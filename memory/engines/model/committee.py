"""SAM's recoverability reward: a committee writes references, and an assessor scores a recall."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, cast

from msgspec import Meta, Struct

from memory.engines.model.answers import write_recall
from memory.engines.model.engine import ModelEngine
from memory.engines.model.prompts import render
from memory.llm.client import ChatClient, ModelError, Reply
from memory.llm.cost import CostEstimate
from memory.llm.schemas import read_json
from memory.state.pages import RawPage
from memory.state.requests import EngineError, RecallAnswer, RecallRequest
from memory.text.tokens import clip, estimate_tokens

TEMPLATE = "assessor/1"
REFERENCE_TOKENS = 500
PAGES_TOKENS = 24_000
INSTRUCTION_TOKENS = 250
VERDICT_TOKENS = 400
Score = Annotated[float, Meta(ge=0, le=10)]


class Reference(Struct, frozen=True):
    model: str
    text: str


class Assessment(Struct, frozen=True):
    relevance: Score
    coverage: Score
    consistency: Score
    reason: str = ""

    @property
    def reward(self) -> float:
        """The mean of the three scores, from 0 to 1. The paper does not say how it joins them."""
        return (self.relevance + self.coverage + self.consistency) / 30


class _Case(Struct):
    intent: str
    pages: list[str]
    references: list[str]
    candidate: str


def write_references(
    committee: Sequence[ChatClient],
    intent: str,
    pages: Sequence[RawPage],
    on_failure: Callable[[ChatClient, ModelError], object] = lambda member, error: None,
) -> list[Reference]:
    """Each member's own recall. One that fails is left out; `ModelError` means that all did."""
    written = committee[0].map(lambda member: _fold(member, intent, pages), committee)
    for member, outcome in zip(committee, written, strict=True):
        if isinstance(outcome, ModelError):
            on_failure(member, outcome)
    references = [reference for reference in written if isinstance(reference, Reference)]
    if not references:
        failure = cast(ModelError, written[0])
        raise ModelError(failure.fault, f"No member of the committee wrote a reference. {failure}")
    return references


def _fold(member: ChatClient, intent: str, pages: Sequence[RawPage]) -> Reference | ModelError:
    engine, answer = ModelEngine(member), RecallAnswer("")
    try:
        for step, page in enumerate(pages, 1):
            request = RecallRequest(intent, page, answer.text, step, len(pages), REFERENCE_TOKENS)
            answer = engine.recall(request)
    except EngineError as error:
        return cast(ModelError, error.__cause__)
    return Reference(member.spec.model, write_recall(answer.text, answer.caveats))


def assess(
    assessor: ChatClient,
    intent: str,
    pages: Sequence[RawPage],
    references: Sequence[Reference],
    candidate: str,
) -> Assessment:
    """Score a recall. The assessor is not told who wrote anything. Raises `ModelError`."""
    room = assessor.spec.room_for(PAGES_TOKENS)
    texts = [clip(page.text, room // len(pages)) for page in pages]
    case = _Case(intent, texts, [reference.text for reference in references], candidate)
    prompt = render(TEMPLATE, case)
    options: dict[str, Any] = {"temperature": 0, "max_tokens": VERDICT_TOKENS}
    return _read(assessor.complete(prompt, shape=Assessment, check=_read, **options))


def estimate(cases: Sequence[Sequence[RawPage]], members: int) -> CostEstimate:
    """The cost of scoring one recall for each set of pages, with references at their longest."""
    total = CostEstimate()
    for pages in cases:
        sizes = [estimate_tokens(page.text) for page in pages]
        for size in sizes * members:
            total.add(size + INSTRUCTION_TOKENS + REFERENCE_TOKENS, REFERENCE_TOKENS)
        texts = (members + 1) * REFERENCE_TOKENS
        total.add(min(sum(sizes), PAGES_TOKENS) + INSTRUCTION_TOKENS + texts, VERDICT_TOKENS)
    return total


def _read(reply: Reply) -> Assessment:
    return read_json(reply.text, Assessment, "The assessor did not give three scores from 0 to 10")
