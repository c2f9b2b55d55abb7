import pytest
from msgspec.structs import replace

from annotation.pivot_tests.prompt import AgentPrompt, PeerCalls, Untestable
from annotation.pivot_tests.text_actions import call_syntax
from annotation.reading.agent_chat import tool_name
from memory.events import Compaction
from memory.formats.messages.actions import with_text_actions
from memory.formats.messages.builder import RunBuilder
from memory.formats.messages.protocols import bash_block
from memory.llm.scrubbing import scrubbed_messages
from memory.store.turns import load_turns
from memory.transcript import Message
from tests.support.pivot_tests import wrong_seat
from tests.support.turns import calls, says, system, transcript_of, user

WRITTEN = {
    "Use <tool_call>.": '<tool_call>\n{"name":"find","arguments":{"q":"a"}}\n</tool_call>',
    "<tool_call> <arg_key>": (
        "<tool_call>find\n<arg_key>q</arg_key>\n<arg_value>a</arg_value>\n</tool_call>"
    ),
    "Use <function=NAME>.": "<function=find>\n<parameter=q>a</parameter>\n</function>",
    'Use <invoke name="">.': '<invoke name="find">\n<parameter name="q">a</parameter>\n</invoke>',
    "Action, Action Input": "Action: find\nAction Input: a",
    "Action: Search[x]": "Action: Search[a]",
    'Action: {"arguments"}': 'Action:\n{"name":"find","arguments":{"q":"a"}}',
    "Use <execute_bash>.": "<execute_bash>\nls\n</execute_bash>",
    "Use ```bash blocks.": "```bash\nls\n```",
}


def prompt_at(run, turn, model="other"):
    return AgentPrompt(run, load_turns(run), turn, model, PeerCalls(2**40))


@pytest.mark.parametrize(("opening", "written"), WRITTEN.items())
def test_a_call_in_text_is_written_and_read_as_the_agent_wrote_it(opening, written):
    messages = system(opening) + says(written) + user("Observation: found")
    protocols = (bash_block,) if "```" in opening else ()
    turns = RunBuilder(with_text_actions(messages, protocols)).finish("react").turns
    syntax, (taken,) = call_syntax(turns, has_schemas=False), turns[1].tool_calls
    assert syntax.written(turns[1].messages[0]).content == written
    assert syntax.parsed(Message("assistant", written)).tool_calls == (replace(taken, id=""),)


def test_a_tool_that_the_run_never_called_comes_from_other_runs_and_not_the_grade(add_run):
    expected = [{"name": name, "kwargs": {}} for name in ("add_bags", "send_voucher")]
    run = add_run(wrong_seat(expected=expected, benchmark="seats"))
    steps = calls("add_bags", bags=[{"kg": 20}]), calls("invented", "No such tool", error=True)
    add_run(transcript_of(user("Bags."), *steps, benchmark="seats"))
    tools = prompt_at(run, 3).tools
    assert list(map(tool_name, tools)) == ["add_bags", "change_seat", "get_seats"]
    bags = tools[0]["function"]["parameters"]["properties"]["bags"]
    assert bags["items"] == {"type": "object", "properties": {"kg": {"type": "integer"}}}


def test_what_a_compaction_dropped_is_not_sent_and_an_unknown_one_stops_the_test(add_run):
    cut = Compaction(turn=3, first_turn=1, last_turn=2, summary="We looked.")
    sent = str(prompt_at(add_run(wrong_seat(events=(cut,))), 3).messages())
    assert "We looked." in sent
    assert "Two are free." not in sent
    with pytest.raises(Untestable):
        prompt_at(add_run(wrong_seat("2", events=(replace(cut, known=False),))), 3)


def test_the_runs_own_model_gets_its_reasoning_back_and_no_user_message_after_a_result(add_run):
    said, result = calls("get_seats")
    steps = [replace(said, reasoning="Look first."), result], says("Done.")
    run = add_run(transcript_of(user("Move me."), *steps, model="Qwen/Qwen3-8B"))
    sent = prompt_at(run, 2, "qwen3-8b").messages("A window.")
    assert [message["role"] for message in sent] == ["user", "assistant", "tool"]
    assert sent[1]["reasoning_content"] == "Look first."
    assert "Look first." not in str(prompt_at(run, 2).messages())


def test_a_credential_in_the_reasoning_that_goes_back_is_scrubbed(add_run):
    said, result = calls("get_seats")
    thought = replace(said, reasoning="I will use postgres://app:Zk4r9Qw2xT@db/seats for this.")
    run = add_run(transcript_of(user("Move me."), [thought, result], says("Done."), model="qwen"))
    sent = str(scrubbed_messages(prompt_at(run, 2, "qwen").messages()))
    assert "I will use" in sent
    assert "Zk4r9Qw2xT" not in sent


def test_a_pivot_on_a_rewound_branch_is_not_tested(add_run):
    branch = [replace(m, unseen="rewound", seen_until=2) for m in says("Aisle.") + says("Done.")]
    run = add_run(transcript_of(user("Move me."), branch, says("Window.")))
    with pytest.raises(Untestable, match="rewound"):
        prompt_at(run, 2)
    assert "Aisle." not in str(prompt_at(run, 3).messages())
