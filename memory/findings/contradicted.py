"""A value is used after a person withdrew it, or after a tool ruled it out or replaced it."""

import re
from collections.abc import Iterator

from memory.findings import outdated
from memory.findings.finding import Finding
from memory.findings.id_arguments import id_arguments, mentioned, plain
from memory.findings.parsed_run import ParsedRun
from memory.text.prose import quoted, sentence_at
from memory.text.steps import Step

_WITHDRAWN = re.compile(
    r"(?:instead of|rather than|, not|(?:don't|do not) use)"
    r"(?: [a-z]{1,12}){0,3} \(?(#?\w[\w-]{3,60})"
    r"|(?<![\w#-])(#?\w[\w-]{3,60})\)? (?:is|was|has) (?:(?:the|my|an?) )?"
    r"(?:wrong|incorrect|old|expired|outdated|invalid|mistake|typo|no longer (?:valid|in use))\b"
)
_REJECTED = re.compile(r"not found|not available|does not exist|invalid|unknown|expired", re.I)
_NUMBERED = re.compile(r"\d\S*")
_UNAVAILABLE = re.compile(
    r'"(?:(?:available|in_stock|active)": ?false'
    r'|status": ?"(?:cancell?ed|expired|unavailable|sold.out|discontinued)")'
)
_UNDOING_TOOL = re.compile(r"return|refund|cancel|remove|delete", re.I)
_OWN_ID = re.compile(r'"\w{0,20}(?:id|number)": ?"([^"]{4,60})"')
RECORD_CHARS = 400


def find(run: ParsedRun) -> Iterator[Finding]:
    yield from outdated.find(run)
    ruled_out: dict[str, tuple[int, str]] = {}
    refusals: set[str] = set()
    for number, steps in enumerate(run.steps_by_turn):
        for step in steps:
            # Meeting the same refusal again is reported as a repeated failure.
            if step.changes and not (step.failed and step.complaint in refusals):
                yield from _uses(step, ruled_out)
            if step.failed:
                refusals.add(step.complaint)
            ruled_out |= {value: (number, why) for value, why in _refused_by(step)}
        if heard := run.heard[number]:
            for value in mentioned(heard) if ruled_out else ():
                ruled_out.pop(value, None)
            ruled_out |= {value: (number, why) for value, why in _withdrawn_in(heard)}


def _uses(step: Step, ruled_out: dict[str, tuple[int, str]]) -> Iterator[Finding]:
    used = [] if _UNDOING_TOOL.search(step.call.name) else list(id_arguments(step))
    replaces = {key.removeprefix("new_") for key, _ in used if key.startswith("new_")}
    for key, value in used:
        # Naming the thing that is being replaced or sent back is no use of it.
        if plain(value) in ruled_out and key not in replaces:
            turn, why = ruled_out.pop(plain(value))
            text = f"Gives `{value}` to {step.call.name}, although at turn {turn} {why}"
            yield Finding("contradicted", step.turn, text, (turn,))


def _withdrawn_in(heard: str) -> Iterator[tuple[str, str]]:
    for match in _WITHDRAWN.finditer(heard):
        for value in mentioned(match[1] or match[2]):
            yield value, f"the user said {quoted(sentence_at(heard, match.start()))}"


def _refused_by(step: Step) -> Iterator[tuple[str, str]]:
    if step.command:
        return
    if step.failed and _REJECTED.search(step.complaint):
        # With a second value, such as a date, it is the pair that was refused.
        named = mentioned(step.complaint)
        if len(named) == 1 and len(_NUMBERED.findall(step.complaint)) == 1:
            yield named[0], f"a tool answered {quoted(step.complaint)}"
        return
    for flag in _UNAVAILABLE.finditer(step.result):
        before = step.result[max(flag.start() - RECORD_CHARS, 0) : flag.start()]
        if ids := _OWN_ID.findall(before.rpartition("}")[2] if "status" in flag[0] else before):
            yield plain(ids[-1]), f"{step.call.name} showed it with `{flag[0]}`."
