"""Reading what agents and people say, at a cost that does not grow with a message's length."""

import re

from memory.transcript import Turn

READ_CHARS = 6_000
SENTENCE_CHARS = 300

_SENTENCE_END = re.compile(r'[.!?](?=\s|$)|[\n。！？]|": "|\.(?=")')
_PROGRAM = re.compile("terminal|executor", re.I)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*")


def said(turn: Turn) -> str:
    """The agent's words in a turn, without its reasoning."""
    return _ends(turn.messages[0].content) if turn.number and turn.messages else ""


def thought(turn: Turn) -> str:
    return _ends(turn.messages[0].reasoning) if turn.number and turn.messages else ""


def heard(turn: Turn) -> str:
    """What a person said in a turn."""
    people = (m for m in turn.messages if m.role == "user" and not m.from_harness)
    return "\n".join(_ends(message.content) for message in people)


def is_program(speaker: str) -> bool:
    """In a team of agents, the member that only runs the others' code."""
    return bool(_PROGRAM.search(speaker))


def names(text: str) -> list[str]:
    """Capitalised words within a sentence."""
    return _NAME.findall(text)


def has_any(text: str, hints: tuple[str, ...]) -> bool:
    """A quick test to run before a regex, which is far slower."""
    return any(map(text.lower().__contains__, hints))


def sentence_at(text: str, position: int) -> str:
    start = max(position - SENTENCE_CHARS, 0)
    for earlier_end in _SENTENCE_END.finditer(text, start, position):
        start = earlier_end.end()
    end = _SENTENCE_END.search(text, position, position + SENTENCE_CHARS)
    return text[start : end.end() if end else position + SENTENCE_CHARS].strip(' \n-*#"')


def excerpt(text: str, limit: int = 140) -> str:
    """The start of a text, on one line, cut between words where it has any."""
    line = " ".join(text[: limit * 4].split())
    if len(line) <= limit:
        return line
    whole_words = line[:limit].rpartition(" ")[0]
    return (whole_words if len(whole_words) > limit // 2 else line[: limit - 1]) + "…"


def quoted(text: str, limit: int = 140) -> str:
    return f"“{excerpt(text, limit)}”"


def turn_list(numbers: list[int]) -> str:
    """Such as `turns 3, 5 and 7`."""
    if len(numbers) > 5:
        return f"{len(numbers)} turns from {numbers[0]} to {numbers[-1]}"
    return f"{'turns' if numbers[1:] else 'turn'} {listed(list(map(str, numbers)))}"


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def _ends(text: str) -> str:
    half = READ_CHARS // 2
    return text if len(text) <= READ_CHARS else f"{text[:half]}\n{text[-half:]}"
