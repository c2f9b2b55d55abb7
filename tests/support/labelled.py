"""The corpus's labelled runs, and the ranker's weights as they give them."""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.models.clues import Clues
from annotation.suggestions.clues import gather, strengths
from annotation.suggestions.weights import JUDGED, RankingExample, Weights, learn
from memory.findings.parsed_run import ParsedRun
from memory.formats import Found, read_path
from memory.transcript import Transcript
from tests.support.corpus import CORPUS

SETS = {
    "Who&When, generated": "who-and-when/Algorithm-Generated",
    "Who&When, hand-crafted": "who-and-when/Hand-Crafted",
    "AgentRx, Magentic": "agentrx-magentic",
    "AgentRx, tau": "agentrx-tau",
}


class Case(NamedTuple):
    source: str
    request: str
    """Twin logs, and different logs of one question, share this, and so share a fold."""
    clues: Clues
    pivot: int
    step: int | None


def read(folder: str) -> list[Transcript]:
    return [item.transcript for item in read_path(CORPUS / folder) if isinstance(item, Found)]


def labelled_cases() -> list[Case]:
    """The ranker is given the turns, and nothing else of a run."""
    return [
        Case(source, ParsedRun(run.turns).heard[0].strip(), gather(run.turns), turn, step)
        for source, folder in SETS.items()
        for run in read(f"labelled/{folder}")
        for turn in [label.turn for label in run.labels if label.turn is not None]
        for step in [run.turns[turn].source_step]
    ]


def examples(cases: Sequence[Case]) -> list[RankingExample]:
    return [RankingExample(strengths(case.clues), (case.pivot,)) for case in cases]


def fit(cases: Sequence[Case]) -> Weights:
    """What ships: the names of tools and speakers are left for each project to learn."""
    general = [
        RankingExample(
            [{n: value for n, value in turn.items() if ":" not in n} for turn in turns], pivots
        )
        for turns, pivots in examples(cases)
    ]
    return learn(general, JUDGED)
