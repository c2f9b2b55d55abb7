"""Sentences, and what kind of statement each one makes."""

import re
from functools import lru_cache
from itertools import islice
from typing import Literal

from memory.text.prose import excerpt, has_any
from memory.text.values import leaves
from memory.transcript import ToolCall

Statement = Literal["diagnosis", "ruled_out", "doubt", "lead"]

MAX_SENTENCE = 320

_STOP = re.compile(r"[.!?]\s|[。！？]")
"""Most lines have no boundary, and this tells so far sooner."""
_BOUNDARY = re.compile(
    # After a digit, a full stop may only close the number of an item in a list.
    r"(?<=[.!?])(?:(?<!\d\.)(?<!e\.g\.)(?<!i\.e\.)\s+(?=[^a-z])|(?<=\w\w\d\.)\s+(?=[A-Z]))"
    r"|(?<=[。！？])"
)
_WRAPPED = re.compile(r"\n(?=[a-z`])(?<=[a-z,]\n)")
_CODE = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_MARKUP = re.compile(r"^(?:[-*•>#]+|\d{1,2}[.)])\s+|^THOUGHT:\s*|</?think>|###STOP###")
DOUBT = re.compile(
    r"(?:could ?n[o']t|can ?n[o']t|can't|unable to|not able to|failed to|(?:have|has|did) ?n[o']t)"
    r"(?: yet| been able to| directly){0,3} "
    r"(?:confirm|verif|find|found|access|locate|determine|obtain|retriev|identif|establish)"
    r"|(?:still|remains?) (?:unconfirmed|unverified|unknown|unclear)|无法确认|尚未确认",
    re.I,
)
"""The speaker could not establish something."""
FINAL_ANSWER = re.compile(r"final answer\W{0,3}:|<answer>|\bthe answer is\b|\\boxed\{", re.I)
_CONDITIONAL = re.compile(r"\b(?:if|in case|unless)\b", re.I)
_KINDS: dict[Statement, re.Pattern[str]] = {
    "ruled_out": re.compile(
        r"\bruled? out\b|\brules out\b|\b(?:is|was|are)(?: not|n't) the (?:cause|problem|issue|"
        r"culprit|answer|right one)\b|\bcan(?:not|'t) be the\b|\bdead end\b|\beliminat(?:es|ed)\b"
        r"|排除"
    ),
    "diagnosis": re.compile(
        r"\b(?:root cause|the (?:real |actual |underlying )?(?:cause|bug|culprit|problem|issue))"
        r"(?: of [^,.]{1,40}| here)? (?:is|was|lies in)(?: that\b| in\b|:| because\b| `)"
        r"|\broot cause (?:is|was)\b|\bthe (?:cause|bug|culprit) (?:is|was) (?:the|an?)\b"
        r"|\b(?:is|are|was) caused by\b|\b(?:fails|failed|happens|occurs) because\b|原因是"
    ),
    "doubt": DOUBT,
    "lead": re.compile(
        r"\b(?:still (?:need|have) to|todo|remains to|worth (?:checking|trying)|suspect|"
        r"(?:might|may|could) be (?:the|in|a)\b|perhaps|candidate|come back to)|可能"
    ),
}
_HINTS = (
    "ruled out", "rule out", "rules out", " cause", "s because", "d because", "problem", "issue is",
    "issue was", "issue here", "issue of", "issue lies", "t the ", "culprit", "bug ", "be the",
    "be in", "be a", "dead end", "eliminat", "able to", "failed to", "t yet", "t directly",
    "t confirm", "t verif", "t find", "t found", "t access", "t locate", "t determine", "t obtain",
    "t retriev", "t identif", "t establish", "still", "todo", "remain", "worth", "suspect",
    "perhaps", "candidate", "come back", "排除", "原因", "确认", "可能",
)  # fmt: skip
"""Each pattern above needs one of these, and looking for them is far quicker."""


def split_sentences(line: str) -> list[str]:
    parts = _BOUNDARY.split(line) if _STOP.search(line) else (line,)
    return [part for part in parts if len(part) > 1]


def sentences(text: str) -> list[str]:
    """The sentences of some prose, without code blocks, list marks and emphasis."""
    found: list[str] = []
    for line in filter(
        None, _WRAPPED.sub(" ", _CODE.sub("\n", text.replace(" \n", "\n"))).split("\n")
    ):
        if line := _MARKUP.sub("", line.replace("**", "").strip()).strip():
            found += split_sentences(line) if len(line) > 20 else (line,)
    return found


def is_conditional(sentence: str) -> bool:
    return bool(_CONDITIONAL.search(sentence))


@lru_cache(maxsize=4_096)
def statement_kind(sentence: str) -> Statement | None:
    return _kind(sentence) if has_any(_plain(sentence[: MAX_SENTENCE * 2]), _HINTS) else None


def _kind(sentence: str) -> Statement | None:
    if sentence.endswith(("?", "？")):
        return None
    plain = _plain(sentence[: MAX_SENTENCE * 2])
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(plain)), None)
    return None if kind in ("ruled_out", "doubt") and is_conditional(plain) else kind


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


@lru_cache(maxsize=512)
def stated(text: str) -> tuple[tuple[Statement, str], ...]:
    """The sentences of a text that conclude, rule out or doubt something."""
    hints = tuple(filter(_plain(text).__contains__, _HINTS))

    def is_hinted(part: str) -> bool:
        return len(part) > 1 and any(map(_plain(part).__contains__, hints))

    if not hints:
        return ()
    lines = _WRAPPED.sub(" ", _CODE.sub("\n", text)).split("\n")
    hinted = filter(is_hinted, sentences("\n\n".join(filter(is_hinted, lines))))
    return tuple((kind, each) for each in hinted if (kind := _kind(each)))


def call_label(call: ToolCall, length: int = 80) -> str:
    """A call as a person would mention it: its tool, and the arguments that tell it apart."""
    given = [(key, text[: length * 4]) for key, text in islice(leaves(call.arguments), 6) if text]
    shown = (f"{key}={text}" if key and " " not in text else text for key, text in given)
    return f"{call.name}({excerpt(', '.join(shown), length)})"
