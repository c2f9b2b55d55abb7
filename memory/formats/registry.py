"""Every format that is read. To add one, write a reader and give it a line here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from memory.errors import Refused
from memory.files.json_values import Json
from memory.formats import left_out
from memory.formats.conversation_text import NOTHING, LeftOut
from memory.formats.known_mappings import KNOWN_MAPPINGS
from memory.formats.mappings import Mapping
from memory.formats.readers import (
    atif,
    chat,
    claude_code,
    claude_code_rows,
    codex,
    codex_exec,
    cuebook,
    exchanges,
    gemini_cli,
    inspect,
    langfuse,
    langsmith,
    mapped,
    mini_swe_agent,
    opencode,
    openhands,
    openhands_sdk,
    otlp,
    pi,
    sam,
    swe_agent,
    tau,
    who_and_when,
)
from memory.formats.readers.log_file import LogFile
from memory.transcript import Transcript


class RecordReader(NamedTuple):
    """For formats in which one record holds whole runs."""

    recognises: Callable[[Json], bool]
    read: Callable[[Json, LogFile], Iterable[Transcript | Refused]]
    """Yields a refusal in place of one bad run among several, and raises it otherwise."""
    left_out: LeftOut = NOTHING


class RowReader(NamedTuple):
    """For formats in which a run is spread over a file's records."""

    recognises: Callable[[Json], bool]
    read: Callable[[dict[int, Json], LogFile], Iterable[Transcript | Refused]]
    """Takes the recognised rows by their position in the file."""
    left_out: LeftOut = NOTHING
    goes_on: Callable[[Json], bool] | None = None
    """Rows that it takes before any other reader is asked, once the file has had one of its own."""
    prepare: Callable[[dict[int, Json], LogFile], dict[int, Json]] | None = None
    """Gives the rows that count, where only other rows or files tell that."""


Reader = RecordReader | RowReader


# The first reader to recognise a record gets it, so the general ones come last.
RECORD_READERS = (
    RecordReader(cuebook.recognises, cuebook.read, left_out.CUEBOOK),
    RecordReader(atif.recognises, atif.read, left_out.ATIF),
    RecordReader(tau.recognises_tau, tau.read_tau, left_out.TAU),
    RecordReader(tau.recognises_tau2, tau.read_tau2, left_out.TAU),
    RecordReader(mini_swe_agent.recognises, mini_swe_agent.read, left_out.MINI_SWE_AGENT),
    RecordReader(swe_agent.recognises, swe_agent.read, left_out.SWE_AGENT),
    RecordReader(openhands.recognises_row, openhands.read_row, left_out.OPENHANDS),
    RecordReader(inspect.recognises, inspect.read, left_out.INSPECT),
    RecordReader(langfuse.recognises, langfuse.read, left_out.LANGFUSE),
    RecordReader(gemini_cli.recognises, gemini_cli.read, left_out.GEMINI_CLI),
    RecordReader(opencode.recognises, opencode.read, left_out.OPENCODE),
    RecordReader(sam.recognises, sam.read, left_out.SAM),
    RecordReader(who_and_when.recognises, who_and_when.read),
)
ROW_READERS = (
    RowReader(otlp.recognises, otlp.read, left_out.OTLP),
    RowReader(codex.recognises, codex.read, left_out.CODEX, codex.recognises),
    RowReader(
        codex_exec.recognises, codex_exec.read, left_out.CODEX_EXEC, codex_exec.is_further_row
    ),
    RowReader(
        gemini_cli.recognises_row,
        gemini_cli.read_rows,
        left_out.GEMINI_CLI,
        gemini_cli.is_further_row,
    ),
    RowReader(
        gemini_cli.recognises_event, gemini_cli.read_events, goes_on=gemini_cli.is_further_event
    ),
    RowReader(opencode.recognises_row, opencode.read_rows, left_out.OPENCODE),
    RowReader(pi.recognises, pi.read, left_out.PI, pi.is_further_row),
    RowReader(
        claude_code.recognises,
        claude_code.read,
        left_out.CLAUDE_CODE,
        claude_code.recognises,
        claude_code_rows.prepared,
    ),
    RowReader(openhands.recognises_event, openhands.read_events, left_out.OPENHANDS),
    RowReader(openhands_sdk.recognises, openhands_sdk.read, left_out.OPENHANDS),
    RowReader(langsmith.recognises, langsmith.read, left_out.LANGSMITH),
)
OBSERVATIONS = RowReader(langfuse.recognises_row, langfuse.read_rows, left_out.LANGFUSE)
"""Comes before the chats, as one observation looks like a request with its reply."""
CHAT = RecordReader(chat.recognises, chat.read, left_out.CHAT)
GENERAL_ROWS = (
    RowReader(exchanges.recognises, exchanges.read),
    RowReader(chat.recognises_row, chat.read_rows, left_out.CHAT),
)
LAST_RESORT = RecordReader(chat.recognises_elsewhere, chat.read_elsewhere, left_out.CHAT)


def readers_with(mappings: Sequence[Mapping]) -> tuple[Reader, ...]:
    """In the order of asking. Only a mapping that says `when` is put before a format's reader."""
    general = list(_mapped(one for one in mappings if not one.when))
    return (
        *_mapped(one for one in mappings if one.when),
        *RECORD_READERS,
        OBSERVATIONS,
        *(reader for reader in general if isinstance(reader, RecordReader)),
        CHAT,
        *ROW_READERS,
        *(reader for reader in general if isinstance(reader, RowReader)),
        *GENERAL_ROWS,
        *_mapped(KNOWN_MAPPINGS),
    )


def _mapped(mappings: Iterable[Mapping]) -> Iterator[Reader]:
    for one in mappings:
        ignored = left_out.CHAT._replace(fields=(*left_out.CHAT.fields, *one.ignore))
        yield RecordReader(partial(mapped.recognises, one), partial(mapped.read, one), ignored)
        if not one.messages:
            rows = partial(mapped.recognises_row, one), partial(mapped.read_rows, one)
            yield RowReader(*rows, ignored)
