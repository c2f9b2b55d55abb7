"""How agents write a plan in prose, and how they are asked for one."""

import re

Range = tuple[int, int]

_MARKER = r"(?:\**(?:step\s+)?\d{1,2}[.):、]|[-*•]\s)"
_ITEM = re.compile(rf"[\s#]{{0,8}}{_MARKER}", re.I)
_FIRST_NUMBER = re.compile(r"[\s#*]{0,8}(?:step\s+)?1[.):、]", re.I)
_INLINE_STEPS = re.compile(r"(?<!\w)1[.):、]\D.{2,400}?(?<!\w)2[.):、]\D")
_QUALITY = (
    r"(?:(?:full|complete|whole|entire|overall|initial|detailed|short|brief|new|revised|updated"
    r"|numbered|action|high-level|step[- ]by[- ]step),?\s+){0,3}"
)
# A bare "plan" may be a product, such as a phone plan, so only these phrases count.
_NAMES_PLAN = re.compile(
    rf"\b(?:my|our)\s+{_QUALITY}plan\b|\bhere(?:'s|’s| is)\s+(?:a|the)\s+{_QUALITY}plan\b"
    rf"|\b(?:I|we)\s+plan\s+to\b|\bthe\s+plan\s+is\b|\bplan\s+(?:to follow|of action|for solving)\b"
    rf"|^[\s#*<]{{0,8}}(?:the\s+)?{_QUALITY}plan(?: (?:for|to) .{{1,60}}?)?[*\s]{{0,4}}(?:[:>]|$)"
    r"|计划(?:如下|是|[:：])",
    re.I,
)
_ANNOUNCES_STEPS = re.compile(
    r"\b(?:I|we)(?:'ll|’ll| will| need to| am going to)\s*:"
    r"|\b(?:I|we)(?:'ll|’ll| will)\s+(?:follow|take|proceed)\b.{0,40}\b(?:steps|follows)\b"
    r"|\b(?:steps|approach)\s+(?:I|we)(?:'ll|’ll| will)\b|\bmy approach\b",
    re.I,
)
SEQUENCE = re.compile(r"\b(?:then|next|after that|finally)\b|->|→|然后", re.I)
_CLAUSES = re.compile(r"(?:(?<=:)|(?: is)?:| is to)(?:[^,;.]{6,120}[,;.] ){2}\S")
_REQUEST = re.compile(
    r"\b(?:state|restate|write|give|outline|describe|list|lay out|spell out|make|share|tell|provide"
    r"|explain|create|draft|produce|output|come up with|what is|what's|what’s)"
    rf"(?:\s+(?:me|us|out|down))?\s+(?:your|a|the)\s+{_QUALITY}plan\b"
    r"|\bplan\s+(?:out\s+)?(?:your|the|all)\s+(?:\w+\s+)?(?:steps|actions|approach)\b"
    r"|(?:写出|给出|说出|列出|制定).{0,8}计划",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？\n]")
ACTION = re.compile(r"^(?:action\s*(?:\d+\s*)?:|```|<(?:tool_call|function|action)\b)", re.I | re.M)
# A block that is never closed matches too, or the search would read it again from each opening.
_THINKING = re.compile(r"<think>.*?(?:(?P<closed></think>\s*)|(?=<think>)|\Z)", re.S)
_FENCED = re.compile(r"```.*?(?:(?P<closed>```)|\Z)", re.S)


def find_passage(text: str, *, requested: bool = False) -> Range | None:
    """Where a text states a plan: the line that announces it, and the steps that follow."""
    lines = _blank_asides(text).splitlines(keepends=True)
    start = 0
    for index, line in enumerate(lines):
        named = _NAMES_PLAN.search(line)
        if named or _ANNOUNCES_STEPS.search(line) or (requested and _FIRST_NUMBER.match(line)):
            count, length = _steps(lines, index)
            if count >= 2:
                return start, start + length
            if _INLINE_STEPS.search(line):
                return start, start + len(line.rstrip())
            if named and (length := _prose(lines, index, named.end())):
                return start, start + length
        start += len(line)
    return None


def find_request(text: str) -> Range | None:
    """Where a text asks for a plan: from that sentence to the end of its paragraph."""
    if not (request := _REQUEST.search(text)):
        return None
    start = max((end.end() for end in _SENTENCE_END.finditer(text, 0, request.start())), default=0)
    end = text.find("\n\n", request.end())
    return start, len(text) if end < 0 else end


def is_numbered_list(text: str) -> bool:
    """Whether a text is three or more numbered steps and nothing else."""
    lines = text.strip().splitlines(keepends=True)
    if not lines or not _FIRST_NUMBER.match(lines[0]):
        return False
    count, length = _steps(lines, 0)
    return count >= 3 and length == len(text.strip())


def without_thinking(text: str) -> str:
    return _THINKING.sub(lambda found: "" if found["closed"] else found[0], text)


def thinking_end(text: str) -> int:
    """Where the `<think>` block that opens a text ends, or 0 if none does."""
    found = _THINKING.match(text)
    return found.end() if found and found["closed"] else 0


def _steps(lines: list[str], first: int) -> tuple[int, int]:
    """The number of items in the list that line `first` introduces, and the length to its end."""
    count = length = read = 0
    introductions = 2
    for index in range(first, len(lines)):
        line = lines[index]
        if _ITEM.match(line) or (count and line[0] in " \t" and line.strip()):
            count += bool(_ITEM.match(line))
            length = read + len(line.rstrip())
        elif line.strip():
            introductions -= 1
            if count or introductions < 0:
                break
        read += len(line)
    return count, length


def _prose(lines: list[str], first: int, announced_at: int) -> int:
    """The length of a plan in running text, on the line that announces it or on the next."""
    line = lines[first]
    if SEQUENCE.search(line, announced_at) or _CLAUSES.match(line, announced_at):
        return len(line.rstrip())
    if line.rstrip("*\r\n ").endswith(":"):
        for last in range(first + 1, min(first + 3, len(lines))):
            if SEQUENCE.search(lines[last]):
                return len("".join(lines[first : last + 1]).rstrip())
    return 0


def _blank_asides(text: str) -> str:
    """Hide reasoning and code, where lists are not plans, without moving any other character."""
    for aside in (_THINKING, _FENCED):
        text = aside.sub(lambda found: "\n" * len(found[0]) if found["closed"] else found[0], text)
    return text
