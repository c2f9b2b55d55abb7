import json
from itertools import pairwise

import pytest
from msgspec.structs import replace

from memory.engines.extractive import ExtractiveEngine
from memory.replays.replay import ask
from memory.settings import PAPER
from memory.state.pages import RawPage
from memory.state.requests import CueRequest
from memory.text.tokens import estimate_tokens
from tests.support.bookings import booking
from tests.support.turns import calls, says, turns_of, user


def cue_of(turns, tokens=400):
    return ExtractiveEngine().cue(CueRequest(RawPage(1, turns[1:]), tokens)).text


def asked(intent, *steps):
    turns = turns_of(user("Help."), *steps)
    return ask(turns, PAPER, (), len(turns), intent, ExtractiveEngine())


def order(status, tool="get_order"):
    return calls(tool, json.dumps({"order_id": "AB1234", "status": status}), order_id="AB1234")


def test_a_cue_keeps_facts_ruled_out_candidates_blockers_and_leads_apart():
    turns = turns_of(
        user("Help."),
        says("Hello!") + user("Thanks so much. I want a refund, never store credit."),
        order("sent"),
        calls("refund", "Error: refunds are locked", error=True, saying="The bank is ruled out."),
        calls("add_note", saying="The lock might be the fraud check.", text="locked"),
    )

    assert cue_of(turns).split("\n") == [
        "Turns 1-4: get_order (AB1234), refund failed, add_note",
        "Asked:",
        "[turn 1] user: I want a refund, never store credit.",
        "Confirmed:",
        "[turn 2] order_id: AB1234, status: sent",
        "Done:",
        "[turn 4] add_note(text=locked)",
        "Failed:",
        "[turn 3] refund(): Error: refunds are locked",
        "Ruled out:",
        "[turn 3] agent: The bank is ruled out.",
        "Leads:",
        "[turn 4] agent: The lock might be the fraud check.",
    ]


def test_an_error_that_was_overcome_says_so():
    failed = calls("get_order", "Error: busy", error=True, order_id="AB1234")

    assert "Error: busy (worked at turn 2)" in cue_of(
        turns_of(user("Help."), failed, order("sent"))
    )


@pytest.mark.parametrize("tokens", [30, 120, 400])
@pytest.mark.parametrize("others", [0, 2])
def test_a_cue_never_names_a_call_and_drops_that_it_failed(tokens, others):
    refund = calls("refund", "Error: locked\nSee ticket TK-4411.", error=True, order_id="AB1234")
    headline, *lines = cue_of(
        turns_of(user("Go."), *[order("sent")] * others, refund), tokens
    ).split("\n")

    assert "refund" in headline
    assert "failed" in headline
    section = ""
    for line in lines:
        section = line if line.endswith(":") and not line.startswith("[") else section
        assert "refund" not in line or "failed" in line or section == "Failed:"


@pytest.mark.parametrize("arguments", [{"command": "python train.py"}, {}])
@pytest.mark.parametrize(
    "bar",
    [
        " 45%|████▌     | 45/100 [00:12<00:15, 3.6it/s]",
        "model_v2.bin [=====>    ] 12.5 MB/s",
        "tests/test_a.py ....   [ 45%]",
        "\x1b[32m━━━━━━━\x1b[0m 45.1/90.2 MB",
    ],
)
def test_a_cue_never_lists_progress_bars(bar, arguments):
    output = f"{bar}\n{bar}\rSaved run_7731 to out/model.pt\n{bar}\n{bar}"

    cue = cue_of(
        turns_of(user("Go."), calls("bash" if arguments else "train", output, **arguments))
    )

    assert cue.split("\n")[-1].endswith("Saved run_7731 to out/model.pt")
    assert "45" not in cue


@pytest.mark.parametrize("tokens", [120, 400])
@pytest.mark.parametrize("call", [{"command": "cat a.py"}, {"command": "python a.py"}, {}])
def test_a_cue_never_joins_lines_that_were_not_adjacent(call, tokens):
    names = ["rate_cap", "net_total", "tax_due", "fee_base", "gross_sum", "late_fee", "unit_cost"]
    source = [line for name in names for line in (f"{name} = load({name}_id)", "pass", ")")]
    tool = "bash" if call else "fetch"

    cue = cue_of(turns_of(user("Go."), calls(tool, "\n".join(source), **call)), tokens)

    shown = [line.strip() for line in cue.split("\n") if line.startswith("  ")]
    assert len(shown) > 2
    assert all(pair in pairwise(source) for pair in pairwise(shown) if "…" not in pair)


def test_a_cue_names_the_file_that_a_here_document_wrote():
    script = calls("bash", "", command="cat <<'EOF' > check.py\nprint(1 > 0.5)\nEOF")

    assert "[turn 1] wrote check.py" in cue_of(turns_of(user("Go."), script))


def test_an_answer_prefers_a_result_to_the_agents_own_words():
    recall = asked("courier", calls("track", "Courier: Swift24"), says("The courier is Hasty77."))

    assert "Swift24" in recall.text
    assert "Hasty77" not in recall.text


def test_a_small_cue_fits_and_keeps_ids_with_their_keys():
    cue = cue_of(booking().turns[:4], 120)

    assert "card_id: card_90210" in cue
    assert estimate_tokens(cue) <= 120


def test_a_cue_of_code_has_definitions_and_verdicts_before_other_lines():
    source = "".join(f"    total_{n} = rate_{n} * 2\n" for n in range(40)) + "def to_cents(x):\n"
    turns = turns_of(
        user("Fix it."),
        calls("bash", source, command="cat money.py"),
        calls("bash", "Collecting pytest-8.1\n== 2 failed, 9 passed ==", command="pytest"),
    )

    cue = cue_of(turns, 120)

    assert "def to_cents(x):" in cue
    assert "2 failed, 9 passed" in cue
    assert "Collecting" not in cue


def test_a_form_that_an_agent_fills_in_gives_its_sentences_and_not_its_keys():
    form = {"is_in_loop": {"reason": "We have found the page for route R66 at last.", "ok": False}}

    cue = cue_of(turns_of(user("Go."), says(json.dumps(form, indent=2))))

    assert cue.endswith("[turn 1] agent: We have found the page for route R66 at last.")
    assert "is_in_loop" not in cue


def test_an_answer_quotes_its_source_and_has_no_caveat_when_a_result_confirms_it():
    recall = asked(
        "What is the status of order AB1234?", order("sent"), calls("time", "It is noon.")
    )

    assert recall.text == "[turn 1] order_id: AB1234, status: sent"
    assert (recall.cites, recall.caveats) == ((1,), ())
    assert {passage.quote for passage in recall.passages} == {"AB1234", "sent"}


@pytest.mark.parametrize(
    ("intent", "steps", "kind"),
    [
        ("What was the weather?", [order("sent")], "not_covered"),
        ("What is the status of order ZZ9999?", [order("sent")], "not_covered"),
        ("What is the status of AB1234?", [order("sent"), order("lost", "track")], "conflict"),
        ("Which courier has it?", [says("The courier is Swift24, I believe.")], "thin"),
    ],
)
def test_an_answer_states_its_caveat(intent, steps, kind):
    assert [caveat.kind for caveat in asked(intent, *steps).caveats] == [kind]


def test_chinese_is_recalled():
    recall = asked("缓存端口是多少", calls("read", "数据库在北京。\n内部缓存的端口是 6380。"))

    assert "6380" in recall.text
    assert "北京" not in recall.text


def test_a_failed_call_is_named_with_the_value_that_its_error_blames():
    search = calls("search", "[]", flight="HAT052")
    change = calls("change", "Error: HAT030 is full", error=True, flights=["HAT223", "HAT030"])

    cue = cue_of(turns_of(user("Go."), search, change))

    assert cue.startswith("Turns 1-2: search (HAT052), change failed (HAT030)\n")


def test_a_headline_names_files_beside_the_tool_that_changed_them():
    plan = calls("TodoWrite", "ok", todos=["Update recorder.js"])
    edit = calls("Edit", "ok", file_path="web/index.html", old_string="drone.js", new_string="")

    assert cue_of(turns_of(user("Go."), plan, plan, edit)).startswith(
        "Turns 1-3: TodoWrite ×2, Edit (index.html)\n"
    )


def test_a_retry_that_prints_a_new_error_has_not_worked():
    missing = calls("bash", "ImportError: no yaml", error=True, command="python a.py")
    caught = calls("bash", "Traceback (most recent call last):\nKeyError: 3", command="python a.py")

    cue = cue_of(turns_of(user("Go."), missing, caught))

    assert "no yaml (at turn 2 it printed KeyError: 3)" in cue
    assert "worked" not in cue


def test_some_of_a_lists_results_do_not_read_as_all_of_them():
    offers = [{"offer_id": f"OF{n}00", "seller": "North Trading", "city": "Oslo"} for n in range(4)]
    turns = turns_of(user("Go."), calls("search", json.dumps(offers)))

    assert cue_of(turns, 90).endswith("(2 of 4 results; also OF200, OF300)")
    assert "results" not in cue_of(turns)


def test_a_view_of_code_keeps_what_it_does_and_not_its_first_lines():
    source = 'def less(a, b):\n    """Compare."""\n' + "    a = a.strip()\n" * 12
    view = calls("bash", f"{source}    raise TypeError(b)", command="cat order.py")

    assert cue_of(turns_of(user("Go."), view)).endswith(
        "def less(a, b):\n  …\n  raise TypeError(b)"
    )


def test_a_teams_program_is_told_by_what_it_printed_and_not_only_by_its_status():
    output = "exitcode: 0 (execution succeeded)\nCode output:\nshortest path 42"
    ran = [replace(message, speaker="Computer_terminal") for message in says(output)]

    assert "shortest path 42" in cue_of(turns_of(user("Go."), ran))


def test_a_folder_is_told_by_its_names():
    rows = (f"-rw-r--r-- 1 root root 80 Oct 24 2024 {name}" for name in (".git", "a.py", "docs"))
    listing = calls("bash", "\n".join(rows), command="ls -la")

    assert cue_of(turns_of(user("Go."), listing)).endswith("lists a.py, docs")


def test_a_teams_cue_has_where_an_action_led_and_an_open_point_once_and_no_orders():
    def member(name, text):
        return [replace(message, speaker=name) for message in says(text)]

    doubt = "We have not yet found the timetable of the train for May 27."
    turns = turns_of(
        user("Go."),
        member("Lead", doubt),
        member("Lead (-> Surfer)", "Navigate to the Tri-Rail website and look for May 27, 2019."),
        member("Surfer", "I clicked 'Contact Us'.\n\nThis is [Contact](https://rail.test/c) now."),
        member("Lead", doubt.replace("found", "obtained")),
    )

    cue = cue_of(turns)

    assert "[Contact](https://rail.test/c)" in cue
    assert cue.count("timetable") == 1
    assert "Navigate" not in cue
