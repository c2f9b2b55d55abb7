"""The model engine: each request becomes one prompt, and the reply is read back into an answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from memory.engines.model import answers, citing
from memory.engines.model.prompts import prompt_for, prompt_hash, template_for
from memory.events import BankOperation, ModelCall
from memory.llm.client import ChatClient, ModelError, Reply
from memory.state.requests import (
    BankAnswer,
    BankRequest,
    CueRequest,
    EngineAnswer,
    EngineError,
    InterventionAnswer,
    InterventionRequest,
    RecallAnswer,
    RecallRequest,
    Request,
    SummaryRequest,
    TextAnswer,
)
from memory.transcript import Message

A = TypeVar("A", bound=EngineAnswer)

BANK_TOKENS = 800
BANK_STEP_TOKENS = 2_000
REMINDER_TOKENS = 300
NOTHING_FOUND = "The pages hold nothing on this."


def _bank_tool(action: str, description: str, field: str = "content") -> dict[str, Any]:
    parameters = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    function = {"name": f"memory_{action}", "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


BANK_TOOLS = (
    _bank_tool("update_status", "Replace your private status."),
    _bank_tool("save_knowledge", "Save a stable fact or requirement."),
    _bank_tool("save_procedural", "Save an attempt and what came of it."),
    _bank_tool("delete", "Delete an entry by its id.", "memory_id"),
)


def output_limit(request: Request) -> int:
    """Well above the length asked for: a long reply can be shortened, a cut-off one is lost."""
    if isinstance(request, BankRequest):
        return BANK_TOKENS if request.unbanked == 1 else BANK_STEP_TOKENS
    if isinstance(request, InterventionRequest):
        return REMINDER_TOKENS
    return 2 * request.max_tokens + 200


class ModelEngine:
    def __init__(self, client: ChatClient, temperature: float = 0.3, seed: int | None = None):
        """Engines with different seeds give different samples, and share no cached reply."""
        self.client = client
        self.temperature = temperature
        self.seed = seed

    @property
    def name(self) -> str:
        return f"model:{self.client.spec.model}"

    def cue(self, request: CueRequest) -> TextAnswer:
        answer = self._ask(request, lambda reply: answers.read_cue(reply.text))
        on_page = {turn.number for turn in request.page.turns}
        return replace(answer, cites=tuple(sorted(on_page & citing.cited(answer.text) or on_page)))

    def summary(self, request: SummaryRequest) -> TextAnswer:
        answer = self._ask(request, lambda reply: answers.read_cue(reply.text))
        read = {turn.number for turn in request.turns}
        known = read | citing.cited(request.summary)
        return replace(answer, cites=tuple(sorted(known & citing.cited(answer.text) or read)))

    def recall(self, request: RecallRequest) -> RecallAnswer:
        answer = self._ask(request, lambda reply: answers.read_recall(reply.text))
        text, turns = answer.text, request.page.turns
        earlier = request.earlier or RecallAnswer("")
        passages = (
            *(p for p in earlier.passages if p.quote in text),
            *citing.passages(text, turns),
        )
        cites = {*earlier.cites, *(turn.number for turn in turns)} & citing.cited(text)
        cites |= {passage.turn for passage in passages}
        cites = cites or {*earlier.cites, *citing.sources(text, turns)}
        if request.step < request.steps:
            # The draft keeps its caveats, so that the next page can settle or repeat them.
            text = answers.write_recall(text, answer.caveats)
        return replace(
            answer, text=text or NOTHING_FOUND, passages=passages, cites=tuple(sorted(cites))
        )

    def bank(self, request: BankRequest) -> BankAnswer:
        tools = BANK_TOOLS if self.client.spec.bank_tools else ()
        answer = self._ask(
            request, lambda reply: answers.read_bank(reply.text, reply.tool_calls), tools
        )
        operations = tuple(_with_sources(operation, request) for operation in answer.operations)
        cites = {number for operation in operations for number in operation.cites}
        return replace(answer, operations=operations, cites=tuple(sorted(cites)))

    def intervention(self, request: InterventionRequest) -> InterventionAnswer:
        def read(reply: Reply) -> InterventionAnswer:
            answer = answers.read_intervention(reply.text)
            if answer.text is None and request.must_remind:
                raise ModelError("malformed", "The model stayed silent when it had to remind.")
            return answer

        answer = self._ask(request, read)
        if answer.text is None:
            return answer
        entries = [entry for entry in request.bank.entries if entry.id in answer.entries]
        cites = {number for entry in entries for number in entry.cites}
        seen = (request.opening, *request.recent)
        cites |= {turn.number for turn in seen} & citing.cited(answer.text)
        cites = cites or set(citing.sources(answer.text, seen))
        return replace(
            answer, entries=tuple(entry.id for entry in entries), cites=tuple(sorted(cites))
        )

    def _ask(
        self, request: Request, read: Callable[[Reply], A], tools: Sequence[dict[str, Any]] = ()
    ) -> A:
        prompt = prompt_for(request)
        template = template_for(request)
        try:
            reply = self.client.complete(
                prompt,
                tools=tools,
                temperature=self.temperature,
                max_tokens=output_limit(request),
                seed=self.seed,
                check=read,
            )
        except ModelError as error:
            call = model_call(template, prompt_hash(prompt), error.reply)
            raise EngineError(str(error), (call,)) from error
        return replace(read(reply), calls=(model_call(template, prompt_hash(prompt), reply),))


def _with_sources(operation: BankOperation, request: BankRequest) -> BankOperation:
    if not operation.action.startswith("save"):
        return operation
    seen = (request.opening, *request.recent)
    cites = citing.sources(operation.content, seen, operation.cites)
    return msgspec.structs.replace(operation, cites=cites)


def model_call(template: str, hashed: str, reply: Reply) -> ModelCall:
    said = Message("assistant", reply.text, tool_calls=reply.tool_calls).text
    return ModelCall(
        template,
        said,
        hashed,
        reply.prompt_tokens,
        reply.completion_tokens,
        reply.latency_ms,
        reply.cached,
    )
