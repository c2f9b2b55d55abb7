"""What must hold under every policy, on any run."""

from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from memory.core import Memory
from memory.engines.extractive import ExtractiveEngine
from memory.events import Page, Recall
from memory.paging.recall import pages_before
from memory.policies import POLICIES
from memory.replays.lens import look
from memory.replays.replay import contexts, replay
from memory.settings import RECALL_MODES, REMINDER_MODES, for_budget, for_trigger
from memory.state.pages import RawPage, turn_text
from memory.text.tokens import message_tokens
from tests.support.any_run import ANY_RUN
from tests.support.long_runs import LONG_RUN

RUNS = LONG_RUN | ANY_RUN.filter(lambda turns: len(turns) > 2)
BUDGETS = st.one_of(
    st.sampled_from([1, 20, 60, 150, 400, 1_200]).map(for_budget),
    st.builds(
        replace,
        st.builds(for_trigger, st.sampled_from([50, 120, 400]), st.sampled_from([40, 300])),
        recall=st.sampled_from(list(RECALL_MODES)),
        reminders=st.sampled_from(list(REMINDER_MODES)),
    ),
    st.just(replace(for_trigger(150, 100), tail_tokens=0)),
)
UNSHRUNK = settings(phases=[Phase.generate])
"""Shrinking a failing run takes minutes."""
every_policy = pytest.mark.parametrize("policy", POLICIES)


@pytest.fixture(autouse=True, scope="module")
def _no_models():
    """The probe's reading is any function of the context, and the bank is searched by BM25."""
    with (
        patch("memory.policies.plans.operators_probe", lambda: SimpleNamespace(threshold=1)),
        patch("memory.policies.plans.read_signal", lambda _, messages: len(messages) % 2),
        patch.dict("os.environ", CUEBOOK_EMBEDDINGS=""),
    ):
        yield


def driven(turns, budget):
    memory = Memory(budget, ExtractiveEngine())
    return memory, [context for _, context in contexts(memory, turns)]


@every_policy
@settings(UNSHRUNK, max_examples=25)
@given(RUNS, BUDGETS, st.integers(1, 14))
def test_replaying_a_prefix_gives_a_prefix_of_the_replay(policy, turns, budget, length):
    budget = replace(budget, policy=policy)

    part, part_contexts = driven(turns[:length], budget)
    whole, whole_contexts = driven(turns, budget)

    assert part.history.events == whole.history.events[: len(part.history.events)]
    for early, late in zip(part_contexts, whole_contexts, strict=False):
        assert early.messages == late.messages


@every_policy
@settings(UNSHRUNK, max_examples=30)
@given(RUNS, BUDGETS)
def test_every_context_keeps_the_opening_fits_and_is_well_formed(policy, turns, budget):
    opening = turns[0].messages
    for context in driven(turns, replace(budget, policy=policy))[1]:
        rest = context.messages[len(opening) :]

        assert context.messages[: len(opening)] == opening
        assert sum(map(message_tokens, rest)) <= context.tokens
        assert context.tokens <= budget.window_tokens or policy == "none"
        called = set()
        for message in rest:
            assert message.role != "tool" or message.call_id in called
            called.update(call.id for call in message.tool_calls)
        for shown in context.view.turns:
            assert [m.call_id for m in shown.messages] == [
                m.call_id for m in turns[shown.number].messages
            ]


@every_policy
@settings(UNSHRUNK, max_examples=15)
@given(RUNS, BUDGETS)
def test_every_turn_can_be_read_back_whole_from_the_pages(policy, turns, budget):
    memory, _ = driven(turns, replace(budget, policy=policy))

    recovered = dict.fromkeys(range(len(turns)), "")
    for page in pages_before(memory.history, len(turns)):
        for turn in page.turns:
            text = turn_text(turn)
            assert text[slice(*page.span or (None,))] in page.text
            recovered[turn.number] += text[slice(*page.span or (None,))]

    assert list(recovered.values()) == list(map(turn_text, turns))


@every_policy
@settings(UNSHRUNK, max_examples=15)
@given(LONG_RUN, BUDGETS, st.integers(1, 4), st.booleans())
def test_a_saved_memory_and_the_lens_give_the_contexts_of_the_replay(
    policy, turns, budget, at, prepared
):
    budget = replace(budget, policy=policy)
    expected = [context.messages for context in driven(turns, budget)[1]]
    memory = driven(turns[:at], budget)[0]
    if prepared:
        memory.prepare()

    loaded = Memory.load(memory.save(), ExtractiveEngine())

    assert [context.messages for _, context in contexts(loaded, turns[at:])] == expected[at - 1 :]
    assert look(turns, len(turns) - 1, budget).messages == expected[-1]


@UNSHRUNK
@given(RUNS, BUDGETS)
def test_sam_cites_only_earlier_turns_and_recalls_only_pages_that_exist(turns, budget):
    pages = []
    for event in replay(turns, budget, ExtractiveEngine()).events:
        assert all(cited < event.turn for cited in event.cites) or event.kind == "blocker"
        if isinstance(event, Page):
            pages.append(event)
            assert event.number == len(pages)
            assert event.last_turn < event.turn
            assert event.tokens <= budget.page_tokens
            assert RawPage.of(event, turns).text
        if isinstance(event, Recall):
            assert 1 <= len(event.pages) <= 5
            assert max(event.pages) <= len(pages)
