"""Starts the run of a new conversation, with the memory settings that it will keep."""

import json
import secrets
from collections.abc import Sequence

from django.utils import timezone
from msgspec.structs import replace

from memory.files.json_values import count, first, mapping, text
from memory.formats.messages.conversation import tool_schemas
from memory.llm.spec import ModelSpec
from memory.settings import MIN_BUDGET, PAPER, MemorySettings
from memory.store import identity
from memory.store.models import Project, Run
from memory.store.replays import keep_project_settings, recorded_replay
from memory.store.saving import save_run
from memory.text.tokens import estimate_tokens, turn_tokens
from memory.transcript import Message, Transcript, Turn, split_turns
from studio.gateway.models import GatewaySettings, LiveRun
from studio.gateway.protocol.history import Ledger, follow
from studio.gateway.protocol.request import AgentRequest, meaning_of
from studio.gateway.protocol.samples import LatestRequest
from studio.gateway.protocol.upstream import model_for
from studio.llm.specs import engine_named

TAIL_SHARE = 16
OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def start_run(
    gateway: GatewaySettings,
    name: str,
    request: AgentRequest,
    spec: ModelSpec,
    others: Sequence[LiveRun],
) -> LiveRun:
    """The caller holds the project's lock, so that twin requests start one run."""
    opening = follow(Ledger(), request, ())
    turns = split_turns(opening.added)
    parent_source_id, parent_call_id = _started_by(turns[0], others)
    run = _save(
        gateway.project,
        name,
        turns,
        model=model_for(spec, request.fields.get("model")),
        tools=tool_schemas(request.tools),
        parent_source_id=parent_source_id,
        parent_call_id=parent_call_id,
    )
    settings = _memory_settings(gateway, run, _room(spec, request, turns[0]))
    engine = engine_named(gateway.memory_model).name if settings else ""
    return LiveRun.objects.create(
        project=gateway.project,
        name=name,
        run=run,
        replay=recorded_replay(run, settings, engine) if settings else None,
        memory_model=gateway.memory_model,
        ledger=opening.ledger,
        latest=LatestRequest.of(request, len(opening.added)),
    )


def save_side_call(live: LiveRun, messages: Sequence[Message]) -> None:
    """Keep what was taken back out of a run, as a run under it."""
    run = live.run
    numbered = (replace(message, source_step=step) for step, message in enumerate(messages))
    turns = split_turns(numbered)
    _save(run.project, live.name, turns, model=run.model, parent_source_id=run.source_id)


def _save(project: Project, name: str, turns: tuple[Turn, ...], **fields: object) -> Run:
    transcript = Transcript(
        format="gateway",
        turns=turns,
        task_id=name,
        source_id=f"gateway/{secrets.token_hex(8)}",
        started_at=timezone.now(),
    )
    run = save_run(project, replace(transcript, **fields)).run
    # A name says nothing of the task, so it is the opening request that groups attempts.
    run.task_key = identity.task_key(replace(transcript, task_id=""))
    run.save(update_fields=["task_key"])
    return run


def _started_by(opening: Turn, others: Sequence[LiveRun]) -> tuple[str, str]:
    """A sub-agent's task is an argument of a call that its parent is still waiting on."""
    asked = next((m for m in reversed(opening.messages) if m.role == "user"), Message("user"))
    said, meaning = f"\n{asked.content.strip()}", meaning_of(asked)
    for live in (live for live in others if live.latest.samples and not live.finished):
        # A call may quote its own agent's task, which another attempt opens with too.
        if any(held.meaning == meaning for held in live.ledger.held):
            continue
        for call in live.latest.samples[0].reply.tool_calls:
            tasks = [text(value).strip() for value in mapping(call.arguments).values()]
            if any(" " in task and said.endswith(f"\n{task}") for task in tasks):
                return live.run.source_id, call.id
    return "", ""


def _memory_settings(gateway: GatewaySettings, run: Run, room: int | None) -> MemorySettings | None:
    if gateway.mode == GatewaySettings.Mode.RECORD:
        return None
    project = gateway.project
    is_first = project.memory_settings is None and not project.runs.exclude(pk=run.pk).exists()
    is_paper = is_first or gateway.mode == GatewaySettings.Mode.PAPER
    settings = PAPER if is_paper else keep_project_settings(project)
    if room is not None and room < settings.window_tokens:
        settings = _within(settings, room)
    # The paper pages every turn out. With a tail, the one that the model must answer stays.
    tail = settings.tail_tokens or settings.trigger_tokens // TAIL_SHARE
    settings = replace(settings, tail_tokens=tail)
    if is_first:
        # Replays of the project then start from the budget that its runs really had.
        Project.objects.filter(pk=project.pk, memory_settings=None).update(memory_settings=settings)
    return replace(settings, generated_recalls=False)


def _room(spec: ModelSpec, request: AgentRequest, opening: Turn) -> int | None:
    """What the model's context leaves for turns, beside the opening, the tools and the reply."""
    if not (context := spec.context_tokens):
        return None
    reply = min(count(first(request.fields, *OUTPUT_LIMITS)) or context // 8, context // 4)
    fixed = turn_tokens(opening) + estimate_tokens(json.dumps(request.tools))
    room = context * 9 // 10 - fixed - reply  # Our counts are estimates, and may fall short.
    return max(room, context // 8, 4 * MIN_BUDGET)


def _within(settings: MemorySettings, window: int) -> MemorySettings:
    trigger = min(settings.trigger_tokens, window * 2 // 3)
    return replace(
        settings,
        window_tokens=window,
        trigger_tokens=trigger,
        page_tokens=min(settings.page_tokens, max(trigger // 2, 1_000)),
        tail_tokens=min(settings.tail_tokens, trigger // 3),
    )
