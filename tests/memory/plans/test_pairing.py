from copy import copy
from importlib.resources import files
from statistics import fmean

import pytest

from memory.errors import Refused
from memory.plans.finding import find_plan
from memory.plans.local_model import LocalModel
from memory.plans.pairing import TooLong, cosine_distance, pair
from memory.plans.rendering import in_best_style, native, render, styles_for
from memory.transcript import Message, ToolCall
from tests.support.household import household_run
from tests.support.local_models import SMOLLM
from tests.support.turns import calls, says, system, turns_of, user

pytestmark = pytest.mark.models

PLAN = says("Plan:\n1. Find the mug.\n2. Wash it.") + user("Go on.")
TASK = user(
    "You are in a kitchen with a sink, two shelves and a drawer. Wash a mug, and shelve it."
)


def paired(model, turns, **options):
    return pair(model, turns, find_plan(turns), **options)


def full_pass(model, prompt):
    from tests.support.full_pass import full_pass

    return full_pass(model, prompt)


def test_a_pretrained_model_has_no_signal_before_the_plan_and_loses_it_after():
    smollm = LocalModel.load(SMOLLM, "cpu")
    turns = household_run(0)
    pairing, states = paired(smollm, turns, steps=2)
    signal = {reading.step: reading.signal for reading in pairing.readings}
    assert list(signal) == [-2, -1, 1, 2]
    assert max(signal[-2] + signal[-1]) < 1e-3
    assert fmean(signal[1]) > 2 * fmean(signal[2]) > 2e-3

    whole = [message for turn in turns[:5] for message in turn.messages]
    planless = [m for m in whole if not m.from_harness and m is not turns[3].messages[0]]
    plain = []
    for messages in whole, planless:
        chat = [{"role": message.role, "content": message.content} for message in messages]
        tokens = smollm.tokenizer.apply_chat_template(chat, add_generation_prompt=True)
        plain.append(full_pass(smollm, tokens["input_ids"]))
    assert cosine_distance(states[-1], plain[0]).max() < 1e-6
    assert signal[2] == pytest.approx(cosine_distance(*plain), abs=1e-5)


def test_the_cache_agrees_with_full_passes_when_prompts_do_not_extend_each_other(tiny):
    import numpy as np

    run = np.arange(100, 800)
    prompts = [np.r_[run[:90], 7], np.r_[run[:600], 8, 9], np.r_[run[:300], 7], run, run]
    plain = np.stack([full_pass(tiny, prompt) for prompt in prompts])
    assert cosine_distance(tiny.last_states(prompts), plain).max() < 1e-6


def test_each_token_is_read_once_for_each_condition(tiny):
    turns = household_run(0, searches=20)
    read = []
    with tiny.network.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel())):
        paired(tiny, turns)
    length = len(tiny.encode([m for turn in turns for m in turn.messages], tiny.styles[0]))
    assert 2 * length < sum(read) < 3 * length


def test_the_control_removes_as_many_tokens_or_is_left_out(tiny):
    pairing, _ = paired(tiny, household_run(1), steps=2)
    assert pairing.control_tokens == pytest.approx(pairing.plan_tokens, abs=4)
    assert all(0 < sum(r.control) != sum(r.signal) for r in pairing.readings if r.step > 0)

    pairing, _ = paired(tiny, turns_of(user("Go."), says("Plan:\n" + "1. Wash.\n" * 9), says("ok")))
    assert pairing.control_tokens is None
    assert not pairing.readings[-1].control


def test_strict_stripping_differs_only_where_there_is_reasoning(tiny):
    thinking = says("go", reasoning="The plan says to find the mug.") + user("You are there.")
    pairing, _ = paired(tiny, turns_of(TASK, PLAN, thinking, thinking))
    _, first, second = pairing.readings
    assert pairing.has_reasoning
    assert first.strict == pytest.approx(first.signal, abs=1e-6)
    assert second.strict != pytest.approx(second.signal, abs=1e-4)


def test_a_run_past_the_window_is_refused_with_the_steps_that_fit(tiny):
    turns = turns_of(TASK, PLAN, calls("ls"), calls("cat", "word " * 3_000), says("done"))
    with pytest.raises(TooLong, match=r"by step 3, and the model's window is 2,000.*step 2"):
        paired(tiny, turns)
    assert paired(tiny, turns, steps=2)[0].readings[-1].step == 2


@pytest.mark.parametrize(
    "template",
    [
        "smollm2",
        "qwen2_5",
        "qwen3",
        "llama3",
        "llama3_1",
        "gemma3",
        "phi3",
        "gptoss",
        "deepseekv3",
        "",
    ],
)
def test_calls_results_and_reasoning_reach_the_model_through_any_template(tiny, template):
    tokenizer = copy(tiny.tokenizer)
    source = files("trl") / "chat_templates" / f"{template}.jinja"
    tokenizer.chat_template = source.read_text(encoding="utf-8") if template else None
    both = (ToolCall("a", "grep", {"pattern": "needle"}), ToolCall("b", "bash", "raw text"))
    messages = [
        *system("rules"),
        *user("task"),
        Message("assistant", "saying", "pondering", both),
        Message("tool", "first result", call_id="a", tool_name="grep"),
        Message("tool", "second result", call_id="b", tool_name="bash"),
        *system("late notice"),
        *user("follow-up"),
    ]
    style, text = in_best_style(
        styles_for(tokenizer), lambda style: (style, render(tokenizer, messages, style))
    )
    expected = ["grep", "needle", "raw text", "pondering", *(m.content for m in messages)]
    assert [words for words in expected if words not in text] == []
    assert style is native or not template.startswith("qwen")


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(Refused, match="could not be loaded"):
        LocalModel.load(str(tmp_path))
