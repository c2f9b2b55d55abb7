"""Every format that is read. To add one, write a reader and give it a line here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from memory.errors import Refused
from memory.files.json_values import Json
from memory.formats.readers import (
    atif,
    chat,
    claude_code,
    codex,
    cuebook,
    exchanges,
    inspect,
    langfuse,
    mini_swe_agent,
    openhands,
    openhands_sdk,
    otlp,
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


class RowReader(NamedTuple):
    """For formats in which a run is spread over a file's records."""

    recognises: Callable[[Json], bool]
    read: Callable[[dict[int, Json], LogFile], Iterable[Transcript]]
    """Takes the recognised rows by their position in the file."""


# The first reader to recognise a record gets it, so the general ones come last.
RECORD_READERS = (
    RecordReader(cuebook.recognises, cuebook.read),
    RecordReader(atif.recognises, atif.read),
    RecordReader(tau.recognises_tau, tau.read_tau),
    RecordReader(tau.recognises_tau2, tau.read_tau2),
    RecordReader(mini_swe_agent.recognises, mini_swe_agent.read),
    RecordReader(swe_agent.recognises, swe_agent.read),
    RecordReader(openhands.recognises_row, openhands.read_row),
    RecordReader(inspect.recognises, inspect.read),
    RecordReader(langfuse.recognises, langfuse.read),
    RecordReader(sam.recognises, sam.read),
    RecordReader(who_and_when.recognises, who_and_when.read),
    RecordReader(chat.recognises, chat.read),
)
ROW_READERS = (
    RowReader(otlp.recognises, otlp.read),
    RowReader(codex.recognises, codex.read),
    RowReader(claude_code.recognises, claude_code.read),
    RowReader(openhands.recognises_event, openhands.read_events),
    RowReader(openhands_sdk.recognises, openhands_sdk.read),
    RowReader(exchanges.recognises, exchanges.read),
    RowReader(chat.recognises_row, chat.read_rows),
)
