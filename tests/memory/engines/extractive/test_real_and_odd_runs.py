from collections import Counter

import pytest

from memory.engines.extractive import ExtractiveEngine
from memory.events import Intervention, Page, Recall
from memory.replays.lens import look
from memory.replays.replay import ask, replay
from memory.settings import for_budget, for_trigger, propose
from memory.text.tokens import turn_tokens
from tests.support.corpus import runs_in
from tests.support.turns import calls, says, system, turns_of, user


@pytest.mark.parametrize(
    "unit",
    ["a", "1.", " ", "\n", "a/", "[", "```", '"a": ', "cannot be ", "中", "[turn 1] ", "\0“"],
)
def test_one_thing_said_over_and_over_in_every_place_is_replayed_within_the_window(unit):
    text = unit * (4_000 // len(unit))
    turns = turns_of(
        system(text) + user(text),
        calls("bash", text, command=text, saying=text) + user(text),
        calls("get", text, error=True, order_id=text),
        says(text, text) + user("Please use order AB1234."),
        says("Done."),
    )
    settings = for_trigger(1_000)

    replayed = replay(turns, settings, ExtractiveEngine())

    assert max(replayed.context_sizes) <= settings.window_tokens
    assert look(turns, 4, for_budget(500)).tokens <= 500
    assert "AB1234" in ask(turns, settings, replayed.events, 4, "AB1234", ExtractiveEngine()).text


@pytest.mark.corpus
def test_tau_bench_is_neither_bare_nor_flooded_under_its_proposed_budget():
    runs = runs_in("tau-bench")
    settings = propose([sum(map(turn_tokens, run.turns[1:])) for run in runs])
    showing, total = Counter(), Counter()

    for run in runs:
        events = replay(run.turns, settings, ExtractiveEngine()).events
        kinds = Counter(type(e) for e in events if not isinstance(e, Intervention) or e.text)
        showing.update(kinds.keys())
        total += kinds

    turns = sum(len(run.turns) - 1 for run in runs)
    assert showing[Page] > len(runs) / 3
    assert showing[Recall] > len(runs) / 5
    assert max(total[Page], total[Recall], total[Intervention]) < turns / 6
