"""Claude Code's session transcripts and its `stream-json` output, with sub-agents."""

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from memory.events import Intervention
from memory.files.json_values import (
    Json,
    as_list,
    at,
    count,
    first,
    mapping,
    moment,
    objects,
    present,
    text,
    usage_of,
)
from memory.formats.messages.builder import CONTINUED, Keeps, RunBuilder, is_system
from memory.formats.messages.message import is_message, read_message
from memory.formats.messages.recorded import REMINDER
from memory.formats.readers.claude_code_rewinds import rewound_rows
from memory.formats.readers.claude_code_rows import sub_agents_row
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

HARNESS_TEXT = re.compile(
    r"<(command-|local-command-|bash-std|task-notification)|\[Request interrupted"
)
NOTICE = re.compile(r"<(ide_\w{1,40})>.*?(?:</\1>|\Z)", re.DOTALL)
MARKS = ("sessionId", "session_id", "parentUuid", "leafUuid", "messageId")
MAIN = ""


def recognises(row: Json) -> bool:
    wraps_message = row.get("type") in ("user", "assistant") and bool(at(row, "message", "role"))
    return wraps_message or (
        "type" in row and "role" not in row and not row.keys().isdisjoint(MARKS)
    )


def read(rows: dict[int, Json], place: LogFile) -> Iterator[Transcript]:
    keys = {key for row in rows.values() for key in row}
    is_stream = "session_id" in keys and "sessionId" not in keys
    sessions = (text(first(row, "sessionId", "session_id")) for row in reversed(rows.values()))
    session = next(filter(None, sessions), "")
    callers = place.folder.callers
    for row in rows.values():
        if agent := at(row, "toolUseResult", "agentId"):
            callers[text(agent)] = text(at(row, "message", "content", 0, "tool_use_id"))
        elif "parentToolUseID" in row and (agent := at(row, "data", "agentId")):
            callers[text(agent)] = text(row["parentToolUseID"])
    blocks = (block for row in rows.values() for block in objects(at(row, "message", "content")))
    calls_by_prompt = {
        prompt: text(block.get("id"))
        for block in reversed(list(blocks))
        if (prompt := text(at(block, "input", "prompt")))
    }
    for agent, own in sorted(_by_agent(rows).items(), key=lambda item: item[0] != MAIN):
        draft = _read_rows(own)
        if not draft.messages:
            continue
        caller = callers.get(agent) or calls_by_prompt.get(draft.messages[0].content, "")
        totals = next((row for row in own.values() if row.get("type") == "result"), {})
        models = (text(at(row, "message", "model")) for row in own.values())
        versions = (first(row, "version", "claude_code_version") for row in own.values())
        yield draft.finish(
            "claude-code-stream" if is_stream else "claude-code",
            source_id=f"{session}/{agent}" if agent else session,
            parent_source_id=session if agent else "",
            parent_call_id=agent if is_stream or agent == MAIN else caller,
            agent="Claude Code",
            model=next((model for model in models if model not in ("", "<synthetic>")), ""),
            metadata=present(
                version=next(filter(None, versions), ""),
                cost=totals.get("total_cost_usd"),
                exit_status=text(totals.get("subtype")).removeprefix("success"),
            ),
            usage=draft.usage_without({step for step, row in own.items() if "forkedFrom" in row})
            or usage_of(totals.get("usage")),
        )


def _by_agent(rows: dict[int, Json]) -> dict[str, dict[int, Json]]:
    """Rows in file order, as the parent chain forks. A resumed session repeats rows."""
    agents: dict[str, dict[int, Json]] = defaultdict(dict)
    owners: dict[str, str] = {}
    latest = MAIN
    for step, row in rows.items():
        uuid = text(row.get("uuid"))
        if uuid and uuid in owners:
            continue
        agent = text(row.get("parent_tool_use_id"))
        if row.get("isSidechain"):
            parent = text(row.get("parentUuid"))
            # Version 1.0 has no agent ids: a sub-agent is known by the root of its chain.
            inherited = (owners.get(parent) or latest) if parent else MAIN
            agent = latest = text(row.get("agentId")) or inherited or uuid or "sidechain"
        owners[uuid] = agent
        agents[agent][step] = row
        inner = sub_agents_row(row) if "data" in row else {}
        if inner and (inner_id := text(inner.get("uuid")) or f"step {step}") not in owners:
            owners[inner_id] = text(inner["agentId"])
            agents[owners[inner_id]][step] = inner
    return agents


def _read_rows(rows: dict[int, Json]) -> RunBuilder:
    draft, reply_id, summary_is_next = RunBuilder(), None, False
    rewound = rewound_rows(rows.values(), _by_person)
    steps = {text(row.get("uuid")): step for step, row in rows.items() if row.get("uuid")}
    branch, branch_start = None, 0
    for step, row in rows.items():
        if "message" in row and (this := rewound.get(text(row.get("uuid")))) != branch:
            if branch:
                draft.rewind(branch_start)
            branch, branch_start = this, len(draft.messages)
        stamp = {"timestamp": moment(row.get("timestamp")), "source_step": step}
        kind = text(at(row, "message", "role") or row.get("type")).strip().lower()
        if row.get("subtype") == "compact_boundary":
            sizes = first(row, "compactMetadata", "compact_metadata")
            keeps = _preserved(first(sizes, "preservedSegment", "preserved_segment"), steps)
            draft.compact(
                before=count(first(sizes, "preTokens", "pre_tokens")),
                after=count(at(sizes, "postTokens")),
                keeps=keeps,
                known=keeps is not None,
            )
            summary_is_next = "compact_metadata" in row
        elif row.get("subtype") == "microcompact_boundary":
            sizes = row.get("microcompactMetadata")
            cleared = set(map(text, as_list(at(sizes, "compactedToolIds"))))
            draft.compact(
                before=count(at(sizes, "preTokens")), keeps=_all_but(cleared), known=bool(cleared)
            )
        elif kind == "attachment":
            _add_attachment(draft, mapping(row.get("attachment")), stamp)
        elif is_message(said := {"role": kind, **mapping(row.get("message"))}):
            messages = [replace(message, **stamp) for message in read_message(said, step)]
            if kind == "assistant":
                goes_on = bool(reply_id) and row["message"].get("id") == reply_id
                goes_on = goes_on or _repeats_a_call(messages[0], draft)
                failed = bool(row.get("isApiErrorMessage"))
                (draft.continue_reply if goes_on else draft.add)(
                    *(replace(m, is_error=m.is_error or failed) for m in messages)
                )
                reply_id = row["message"].get("id")
            elif row.get("isCompactSummary") or summary_is_next:
                draft.add_summary(messages[-1], keeps=is_system)
            else:
                draft.add(*(_marked(message, row) for message in messages))
            summary_is_next = False
    return draft


def _repeats_a_call(part: Message, draft: RunBuilder) -> bool:
    """iFlow writes a call again, under a new message id, before it is answered."""
    waiting = draft.messages[-1].tool_calls if draft.messages else ()
    return any(call.id and call in waiting for call in part.tool_calls)


def _preserved(segment: Json | None, steps: dict[str, int]) -> Keeps | None:
    """A summary replaces even the first request. None if the rows that stayed are not there."""
    if not segment:
        return is_system
    head = steps.get(text(first(segment, "headUuid", "head_uuid")))
    tail = steps.get(text(first(segment, "tailUuid", "tail_uuid")))
    if head is None or tail is None:
        return None
    return lambda message: is_system(message) or message.source_step in range(head, tail + 1)


def _all_but(results: set[str]) -> Keeps:
    return lambda message: message.call_id not in results


def _by_person(row: Json) -> bool:
    said = mapping(row.get("message"))
    if row.get("type") != "user" or row.get("isCompactSummary") or not is_message(said):
        return False
    return any(
        message.role == "user" and not message.from_harness
        for message in (_marked(one, row) for one in read_message(said))
        if not message.content.startswith(CONTINUED)
    )


def _marked(message: Message, row: Json) -> Message:
    if message.role != "user":
        return message
    # A person's words may stand between the reminders and notices of one message.
    own_words = NOTICE.sub("", REMINDER.sub("", message.content)).strip()
    by_harness = HARNESS_TEXT.match(own_words) or (message.content and not own_words)
    is_flagged = row.get("isMeta") or row.get("isSynthetic")
    return replace(message, from_harness=bool(is_flagged or by_harness))


def _add_attachment(draft: RunBuilder, attachment: Json, stamp: Json) -> None:
    """Keep what was said to the agent. Listings of tools and skills are left out."""
    kind, content = text(attachment.get("type")), attachment.get("content")
    if kind == "queued_command":
        draft.add(
            *(
                replace(_marked(m, attachment), **stamp)
                for m in read_message({"role": "user", "content": attachment.get("prompt")})
            )
        )
    elif content and (kind == "hook_additional_context" or kind.endswith("_reminder")):
        lines = (
            f"[{text(item['status'])}] {text(first(item, 'subject', 'content'))}"
            if at(item, "status")
            else text(item)
            for item in as_list(content) or [content]
        )
        draft.events.append(Intervention(turn=draft.turn + 1, text="\n".join(lines)))
