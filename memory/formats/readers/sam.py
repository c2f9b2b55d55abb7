"""The result rows that the SAM authors' code writes, with the pages that it made."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from memory.events import Page
from memory.files.json_values import Json, as_list, at, count, objects, text
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.conversation import read_conversation
from memory.formats.messages.message import read_call, tool_result
from memory.formats.messages.run_fields import run_fields
from memory.formats.readers.log_file import LogFile
from memory.transcript import Message, Transcript

CUES_HEADING = "## Exploration Memory"


def recognises(record: Json) -> bool:
    steps = objects(record.get("trajectory"))[:1]
    return "question" in record and any("final_content" in step for step in steps)


def read(record: Json, place: LogFile) -> Iterator[Transcript]:
    draft = RunBuilder(_opening(record))
    turn_of_entry: list[int] = []
    for position, step in enumerate(objects(record["trajectory"])):
        made = objects(step.get("tool_calls"))
        content, reasoning = text(step.get("final_content")), text(step.get("reasoning"))
        reply = Message("assistant", content, reasoning, tuple(map(read_call, made)))
        messages = [reply, *(tool_result(call.get("result")) for call in made)]
        draft.add(*(replace(message, source_step=position) for message in messages))
        turn_of_entry += [draft.turn] * len(messages)
    if turn_of_entry:
        draft.events += _pages(objects(at(record, "extras", "memory_pages")), turn_of_entry)
    fields = run_fields(record, without=("messages", "trajectory", "extras", "question"))
    yield draft.finish("sam", **fields | {"task_id": text(record.get("id")), "source_id": ""})


def _opening(record: Json) -> list[Message]:
    """`messages` is what was left after the last flush, with the cues added to the task."""
    left = read_conversation((None, entry) for entry in as_list(record.get("messages")))
    system = list(takewhile(lambda message: message.role == "system", left))
    task = next(
        (m.content for m in left if m.role == "user" and m.content), text(record["question"])
    )
    return [*system, Message("user", task.partition(CUES_HEADING)[0].rstrip())]


def _pages(pages: list[Json], turn_of_entry: list[int]) -> list[Page]:
    """The log counts each page's messages but does not name them, so they are counted off."""
    found: list[tuple[str, Page]] = []
    paged = 0
    for number, page in enumerate(pages, 1):
        last_entry = len(turn_of_entry) - 1
        first_turn = turn_of_entry[min(paged, last_entry)]
        paged += count(page.get("entry_count")) or 1
        last_turn = turn_of_entry[min(paged - 1, last_entry)]
        event = Page(
            turn=last_turn + 1,
            number=count(page.get("page_num")) or number,
            first_turn=first_turn,
            last_turn=last_turn,
            tokens=count(page.get("token_count")) or 0,
            cue="\n".join(map(text, as_list(page.get("bullets")))),
            cites=tuple(range(first_turn, last_turn + 1)),
        )
        found.append((text(page.get("flush_round")), event))
    # All the pages of one flush leave the context together.
    flushed_at = {flush: event.turn for flush, event in found}
    return [replace(event, turn=flushed_at[flush]) if flush else event for flush, event in found]
