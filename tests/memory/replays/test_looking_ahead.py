import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.engines.model.prompts import prompt_for, prompt_hash
from memory.events import Page
from memory.llm.faults import Pending
from memory.replays.replay import replay
from memory.settings import BEFORE_CHANGES, for_trigger
from tests.support.long_runs import WatchedEngine
from tests.support.memory_model import asking_steps
from tests.support.turns import turns_of

TURNS = turns_of(*asking_steps(12))


class ByRounds:
    """The extractive engine, whose answers come a round after they were asked for."""

    def __init__(self):
        self.asked, self.answered = set(), set()

    def __getattr__(self, stage):
        def call(request):
            self.asked.add(key := prompt_hash(prompt_for(request)))
            if key not in self.answered:
                raise Pending
            return getattr(ExtractiveEngine(), stage)(request)

        return call


@pytest.mark.parametrize("mode", ["selective", BEFORE_CHANGES, "off"])
def test_independent_calls_share_a_round_and_none_is_wasted(mode):
    settings = replace(for_trigger(400, 150), reminders=mode)
    direct, engine, rounds = WatchedEngine(), ByRounds(), 0
    expected = replay(TURNS, settings, direct)
    while True:
        try:
            replayed = replay(TURNS, settings, engine)
            break
        except Pending:
            engine.answered, rounds = set(engine.asked), rounds + 1

    assert replayed == expected
    assert len(engine.asked) == len(direct.requests)
    pagings = {event.turn for event in expected.events if isinstance(event, Page)}
    recall_steps = sum(len(e.pages) for e in expected.events if e.kind == "recall")
    longest_chain = len(TURNS) if mode == "selective" else len(pagings) + recall_steps
    assert rounds <= longest_chain < len(direct.requests)
