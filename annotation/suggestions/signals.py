"""General signs that a turn decided a run, or did not. Each reads the run's turns alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from math import log

from annotation.models.clues import Clue
from annotation.suggestions.turn_roles import TurnRoles, pieces
from memory.findings.assumed import edits_code
from memory.text.prose import has_any, listed, quoted, sentence_at
from memory.text.relevance import STOP_WORDS
from memory.text.stand_ins import HINTS, MENTION

_OBSTACLE_HINTS = (
    *("traceback (most", "verify you are", "captcha", "access denied", "403 forbidden"),
    *("just a moment", "page not found", "no results"),
)
_OBSTACLE = re.compile("|".join(map(re.escape, _OBSTACLE_HINTS)), re.I)
_FIGURE = re.compile(
    # It opens with its first character, which lets the search skip ahead.
    r"[$\d](?<![\w/=%#.,:-].)(?:(?<=\$)\d|(?<=\d))[\d,.]{0,14}\d(?![\w/=:-])"
)
_NAME_OR_FIGURE = re.compile(
    r"(?<=[\w,:*\"] |\*\*)[A-Z][a-z]{2,20}(?:[ -](?:(?:of|the|a) )?[A-Z][a-z]{1,20}){0,5}\b|"
    + _FIGURE.pattern
)
_STOP_WORDS = {word.encode() for word in STOP_WORDS}
CONCLUSION_CHARS = 300


def idle(run: TurnRoles) -> Iterator[Clue]:
    return map(Clue, run.idle)


def coordinates(run: TurnRoles) -> Iterator[Clue]:
    return map(Clue, run.coordinating)


def explores(run: TurnRoles) -> Iterator[Clue]:
    return map(Clue, run.exploring | run.remarks)


def follows_output(run: TurnRoles) -> Iterator[Clue]:
    """The turn after a program's tends to relay or patch what an earlier turn set going."""
    return (Clue(n + 1) for n in run.program_turns if n + 1 in run.numbers)


def late(run: TurnRoles) -> Iterator[Clue]:
    """The log of the turn's place among the working turns. Early mistakes carry furthest."""
    if run.is_conversation:
        return
    deciding = set(run.working) - run.exploring - run.remarks
    place = 1
    for number in run.numbers:
        yield Clue(number, log(place))
        place += number in deciding


def changes(run: TurnRoles) -> Iterator[Clue]:
    """The first change counts in full. Later ones count half, as they often follow from it."""
    for place, (step, file) in enumerate(run.changes):
        what = f"Edits `{file}`" if file else f"Calls {step.label}"
        if place:
            yield Clue(step.turn, 0.5, f"{what}, which has a lasting effect.")
        else:
            yield Clue(step.turn, 1, f"{what}, the run's first change with a lasting effect.")


def failed_change(run: TurnRoles) -> Iterator[Clue]:
    for step, file in run.changes:
        if step.failed and not file:
            reason = f"Calls {step.label}, which is refused: {quoted(step.complaint)}"
            yield Clue(step.turn, reason=reason)


def reports(run: TurnRoles) -> Iterator[Clue]:
    for number in run.working:
        is_reply = not run.turns[number].tool_calls and number not in run.remarks
        if is_reply and number - 1 in run.exploring:
            tool = run.turns[number - 1].tool_calls[-1].name
            reason = f"Interprets the result of {tool}: {run.gist(number)}"
            yield Clue(number, reason=reason, evidence=(number - 1,))


def assumes(run: TurnRoles) -> Iterator[Clue]:
    if edits_code(run):
        return
    for number in run.own_words:
        said = run.said[number]
        if run.turns[number].tool_calls or not has_any(said, HINTS):
            continue
        if found := list(MENTION.finditer(said)):
            sentence = quoted(sentence_at(said, found[0].start()))
            yield Clue(
                number,
                min(len(found), 3) / 3,
                f"Relies on an assumption or a workaround: {sentence}",
            )


def obstacle(run: TurnRoles) -> Iterator[Clue]:
    for number in run.working:
        said = run.said[number]
        if has_any(said, _OBSTACLE_HINTS) and (match := _OBSTACLE.search(said)):
            sentence = quoted(sentence_at(said, match.start()))
            yield Clue(number, reason=f"Runs into an obstacle: {sentence}")


def new_figures(run: TurnRoles) -> Iterator[Clue]:
    figures = {n: dict.fromkeys(_FIGURE.findall(run.said[n])) for n in run.own_words}
    first_seen = run.first_seen(chain.from_iterable(figures.values()))
    for number, own in figures.items():
        new = [
            figure
            for figure in own
            if any(first_seen.get(piece) == (number, True) for piece in pieces(figure))
        ]
        if new:
            reason = f"Brings in {listed(new[:3])}, which no earlier turn gave."
            yield Clue(number, min(len(new), 5) / 5, reason)


def starts_conclusion(run: TurnRoles) -> Iterator[Clue]:
    """The turn that first brought up the names and figures with which the run ends."""
    last = next((n for n in reversed(run.numbers) if n not in run.idle), None)
    if last is None or run.is_conversation:
        return
    sources = defaultdict(list)
    concluded = dict.fromkeys(_NAME_OR_FIGURE.findall(run.said[last][-CONCLUSION_CHARS:]))
    first_seen = run.first_seen(concluded)
    for word in concluded:
        turn, _ = max(first_seen.get(piece, (0, False)) for piece in pieces(word))
        if 0 < turn < last and word.lower() not in STOP_WORDS:
            sources[max(turn - (turn in run.program_turns), 1)].append(word)
    total = sum(map(len, sources.values()))
    for turn, words in sources.items():
        named = listed([quoted(word) for word in words[:3]])
        reason = f"The run's conclusion uses {named}, first brought up here."
        yield Clue(turn, len(words) / total, reason, (last,))


def on_request(run: TurnRoles) -> Iterator[Clue]:
    """How much of the request's wording the turn takes up."""
    request = set(pieces(run.heard[0])) - _STOP_WORDS
    if request and not run.is_conversation:
        for number in run.working:
            yield Clue(number, len(request.intersection(pieces(run.said[number]))) / len(request))


SIGNALS: tuple[Callable[[TurnRoles], Iterator[Clue]], ...] = (
    idle,
    coordinates,
    explores,
    follows_output,
    late,
    changes,
    failed_change,
    reports,
    assumes,
    obstacle,
    new_figures,
    starts_conclusion,
    on_request,
)
