"""A call as it was made. Parts of it may give way to a mark, but nothing is reworded."""

from itertools import islice

from memory.engines.extractive.quoting.pieces import cut
from memory.engines.extractive.quoting.records import inline
from memory.text.code import GAP, without_documents
from memory.text.relevance import vocabulary, words
from memory.text.steps import Step

MAX_ARGUMENTS = 30
SHORTEST_CUT = 60
SCRIPT_CHARS = 300
"""In less room than this, the ends of a script say nothing."""


def call_text(step: Step, length: int) -> str:
    """In about `length` characters."""
    if command := step.command:
        if length < min(len(command), SCRIPT_CHARS):
            command = without_documents(command)
        return "`" + cut(command, length).replace("\n", "\n    ") + "`"
    arguments = step.call.arguments
    if isinstance(arguments, str):
        return f"{step.call.name}({_on_one_line(cut(arguments, length))})"
    given = dict(islice(arguments.items(), MAX_ARGUMENTS))
    share = length // max(sum(len(str(value)) > SHORTEST_CUT for value in given.values()), 1)
    texts = {
        key: f"{key}="
        + (
            cut(value, max(share * 2 // 3, SHORTEST_CUT))
            if isinstance(value, str)
            else inline(value)
        )
        for key, value in given.items()
    }
    blamed = vocabulary(step.complaint) if step.failed else set()
    kept: set[str] = set()
    # Half a list would pass for another list, so each is whole or left out.
    first, rest = list(texts)[:1], list(texts)[1:]
    rest.sort(key=lambda key: (blamed.isdisjoint(words(key)), not isinstance(given[key], str)))
    for key in (*first, *rest):
        if len(texts[key]) <= length or (not kept and isinstance(given[key], str)):
            kept.add(key)
            length -= len(texts[key])
    shown = [_on_one_line(texts[key]) for key in texts if key in kept]
    return f"{step.call.name}({', '.join(shown + [GAP] * (len(arguments) > len(kept)))})"


def _on_one_line(text: str) -> str:
    return text.replace("\n", "\\n")
