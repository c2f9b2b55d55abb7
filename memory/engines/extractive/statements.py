"""Sentences, and what kind of statement each one makes."""

import re
from typing import Literal

from memory.transcript import Message, ToolCall, Turn
from memory.values import leaves

Statement = Literal["diagnosis", "ruled_out", "doubt", "lead"]

MAX_SENTENCE = 320
MAX_READ = 20_000
"""How much of one message the rules read. Pages keep, and recalls search, all of it."""

_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\d\.)(?<!e\.g\.)(?<!i\.e\.)\s+(?=[^a-z])|(?<=[。！？])")
_NUMBER_END = re.compile(r"(?<=\w\w\d[.!?])\s+(?=[A-Z])")
_WRAPPED = re.compile(r"(?<=[a-z,]) ?\n(?=[a-z`])")
_CODE = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*•>#]+|\d{1,2}[.)])\s+|^THOUGHT:\s*|</?think>|###STOP###")
_KINDS: dict[Statement, re.Pattern[str]] = {
    "ruled_out": re.compile(
        r"\bruled? out\b|\brules out\b|\b(?:is|was|are)(?: not|n't) the (?:cause|problem|issue|"
        r"culprit|answer|right one)\b|\bcan(?:not|'t) be the\b|\bdead end\b|\beliminat(?:es|ed)\b"
        r"|排除"
    ),
    "diagnosis": re.compile(
        r"\b(?:root cause|the (?:real |actual |underlying )?(?:cause|bug|culprit|problem|issue))"
        r"(?: of [^,.]{1,40}| here)? (?:is|was|lies in)(?: that\b| in\b|:| because\b| `)"
        r"|\b(?:is|are|was) caused by\b|\b(?:fails|failed|happens|occurs) because\b|原因是"
    ),
    "doubt": re.compile(
        r"\b(?:could ?n[o']t|can ?n[o']t|can't|unable to|ha(?:ve|s)(?: not|n't)(?: yet)?) "
        r"(?:confirm|verif|establish)|\b(?:unconfirmed|unverified|still unclear|still unknown)\b"
        r"|\bnot (?:yet )?(?:been )?(?:confirmed|verified)\b|无法确认|尚未确认"
    ),
    "lead": re.compile(
        r"\b(?:still (?:need|have) to|todo|remains to|worth (?:checking|trying)|suspect|"
        r"(?:might|may|could) be (?:the|in|a)\b|perhaps|candidate|come back to)|可能"
    ),
}
_ANY_KIND = re.compile(
    "rule|cause|problem|issue|culprit|bug|answer|right one|be the|be in|be a|dead end|eliminat|"
    "confirm|verif|establish|still|todo|remains|worth|suspect|perhaps|candidate|come back|排|原因|确认|可能"
)
_ERROR_LINE = re.compile(
    r"^.*(?:error|exception|fatal|denied|not found|no such|failed|cannot|refused|invalid|"
    r"timed out|read-only|unable).*$",
    re.IGNORECASE | re.MULTILINE,
)


def split_sentences(line: str) -> list[str]:
    return [part for piece in _BOUNDARY.split(line) for part in _NUMBER_END.split(piece) if part]


def sentences(text: str) -> list[str]:
    """The sentences of some prose, without code blocks, list marks and emphasis."""
    found: list[str] = []
    for line in _WRAPPED.sub(" ", _CODE.sub("\n", text)).split("\n"):
        if line := _MARKUP.sub("", line.replace("**", "").strip()).strip():
            found += split_sentences(line) if len(line) > 20 else (line,)
    return found


def statement_kind(sentence: str) -> Statement | None:
    lowered = sentence.lower()
    if sentence.endswith(("?", "？")) or not _ANY_KIND.search(lowered):
        return None
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(lowered)), None)


def brief(text: str, length: int = MAX_SENTENCE) -> str:
    """A text on one line, cut at a word if it is too long."""
    text = " ".join(text[: length * 4].split())
    if len(text) <= length:
        return text
    return (
        text[:length].rpartition(" ")[0] if " " in text[length // 2 : length] else text[:length]
    ) + "…"


def call_label(call: ToolCall, length: int = 80) -> str:
    """A call as a person would mention it: its tool, and the arguments that tell it apart."""
    shown = [text for _, text in leaves(call.arguments) if text not in ("", "true", "false")]
    return f"{call.name}({brief(', '.join(text[: length * 4] for text in shown[:6]), length)})"


def error_line(output: str, length: int = 200) -> str:
    """The line that says what went wrong. A traceback says it last, and most others first."""
    text = output if len(output) < 4_000 else output[:1_000] + "\n" + output[-3_000:]
    lines = [line for line in _ERROR_LINE.findall(text) if not line.startswith(("==", "  ", "\t"))]
    if lines:
        return brief(lines[-1] if "Traceback (most" in text else lines[0], length)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("<")]
    return brief(lines[-1], length) if lines else "no output"


def answered_calls(turn: Turn) -> list[tuple[ToolCall, Message | None]]:
    """Each of the agent's calls, with its result."""
    results = [message for message in turn.messages if message.role == "tool"]
    pairs = []
    for call in turn.tool_calls:
        result = next((message for message in results if message.call_id == call.id), None)
        if result:
            results.remove(result)
        pairs.append((call, result))
    return pairs


def from_person(message: Message) -> bool:
    return message.role == "user" and not message.from_harness
