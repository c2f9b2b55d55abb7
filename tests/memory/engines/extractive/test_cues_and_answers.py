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


def test_a_cue_is_its_turns_abridged_in_their_order():
    turns = turns_of(
        user("Help."),
        says("Hello!") + user("Thanks so much. I want a refund, never store credit."),
        order("sent"),
        calls("refund", "Error: refunds are locked", error=True),
        calls("add_note", saying="The root cause is the lock on `refunds`.", text="locked"),
    )

    assert cue_of(turns).split("\n") == [
        "Turns 1-4: get_order (AB1234), refund failed, add_note",
        "[turn 1] user: … I want a refund, never store credit.",
        "[turn 2] get_order(order_id=AB1234): status: sent",
        "[turn 3] refund() failed: Error: refunds are locked",
        "[turn 4] agent: The root cause is the lock on `refunds`.",
        "[turn 4] add_note(text=locked): ok",
    ]


WISHES = [says("Yes?") + user(text) for text in ("I want it sent to Oslo.", "No, keep it here.")]
RETRY = [
    calls("bash", text, error=not n, command="make") for n, text in enumerate(("Eek", "Built"))
]
VIEW = calls("bash", "RATE = 41", command="cat tax.py")
EDIT = calls("bash", "", command="sed -i s/41/7/ tax.py")
RESTORE = calls("bash", "", command="cp tax.py.old tax.py")


@pytest.mark.parametrize(
    ("steps", "earlier", "later"),
    [
        (WISHES, "Oslo", "keep it"),
        (RETRY, "Eek", "Built"),
        ([VIEW, EDIT], "= 41", "s/41/7/"),
        ([EDIT, RESTORE], "s/41/7/", "cp tax"),
    ],
    ids=["a wish", "an error", "a file", "an edit"],
)
def test_what_was_overtaken_never_stands_alone(steps, earlier, later):
    cues = [cue_of(turns_of(user("Go."), *steps), tokens) for tokens in range(20, 120, 4)]

    assert earlier in cues[-1]
    assert all(later in cue for cue in cues if earlier in cue)


def test_a_yes_never_stands_without_what_it_answers():
    offer = says("I can return the oak shelf for $40. Shall I?") + user("Hm, yes, go ahead.")
    cues = [cue_of(turns_of(user("Go."), order("sent"), offer), n) for n in range(40, 120, 4)]

    assert "go ahead" in cues[-1]
    assert all("oak" in cue for cue in cues if "go ahead" in cue)


def test_a_yes_comes_with_the_whole_item_that_it_names():
    items = (f"{n}. Train TR{n}00\n   - Leaves: 0{n}:00\n   - Fare: ${n}5" for n in range(1, 8))
    offer = says("\n\n".join(["These run:", *items, "Which?"]))

    one = cue_of(turns_of(user("Go."), offer + user("Yes, TR400 please.")))
    every = cue_of(turns_of(user("Go."), offer + user("Yes, all of them.")), 230)

    assert "… 4. Train TR400 - Leaves: 04:00 - Fare: $45 …" in one
    assert all(f"{n}. Train TR{n}00" in every for n in range(1, 8))


@pytest.mark.parametrize("rest", [0, 40])
def test_a_file_keeps_its_blank_lines(rest):
    text = "Title\n\n.. _link: a.txt\nlink_\n" + "more words on a line\n" * rest

    cue = cue_of(turns_of(user("Go."), calls("bash", text, command="cat index.rst")))

    assert "Title\n  \n  .. _link: a.txt\n  link_" in cue


def test_calls_that_print_the_same_do_not_crowd_out_a_result():
    idle = (calls("bash", "(no output)", command=f": try {n}") for n in range(12))
    turns = turns_of(user("Go."), calls("bash", "Overfull at 5", command="make"), *idle)

    assert "Overfull at 5" in cue_of(turns, 70)


def test_a_record_that_was_changed_is_given_as_it_now_is():
    cue = cue_of(turns_of(user("Go."), order("sent"), order("cancelled", "cancel_order")))

    assert "status: cancelled" in cue
    assert "sent" not in cue


def test_a_claim_comes_with_the_field_that_refutes_it():
    account = {f"note_{n}": f"Seen at gate {n}00" for n in range(30)} | {"membership": "basic"}
    turns = turns_of(
        user("Go."),
        calls("account", json.dumps(account)),
        says("So?") + user("I am a gold member."),
    )

    cue = cue_of(turns, 70)

    assert "gold member" in cue
    assert "membership: basic, …" in cue


@pytest.mark.parametrize("command", ["cd /nowhere && make", ": cp a.txt b.txt", "cd a\n    make"])
def test_a_command_is_never_rewritten(command):
    cue = cue_of(turns_of(user("Go."), calls("bash", "", command=command.replace("    ", ""))))

    assert f"[turn 1] `{command}`" in cue


def test_a_sentence_keeps_what_it_points_back_to():
    saying = "`load_rates` reads the cache. The problem is that it never expires."
    dangling = "It is caused by a stale copy in `rates_v2` of the same table."
    turns = turns_of(user("Go."), calls("note", saying=saying), calls("wait", saying=dangling))

    assert saying in cue_of(turns)
    assert "stale" not in cue_of(turns)


@pytest.mark.parametrize("tokens", [30, 120, 400])
@pytest.mark.parametrize("others", [0, 2])
def test_a_cue_never_names_a_call_and_drops_that_it_failed(tokens, others):
    refund = calls("refund", "Error: locked\nSee ticket TK-4411.", error=True, order_id="AB1234")
    headline, *lines = cue_of(
        turns_of(user("Go."), *[order("sent")] * others, refund), tokens
    ).split("\n")

    assert "refund" in headline
    assert "failed" in headline
    assert all("failed" in line for line in lines if "refund" in line)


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
    script = calls("bash", "", command="cat <<'EOF' > check.py\n" + "print(1 > 0.5)\n" * 20 + "EOF")

    assert "`cat <<'EOF' > check.py … EOF`" in cue_of(turns_of(user("Go."), script), 60)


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

    assert cue.endswith("[turn 1] agent: … We have found the page for route R66 at last. …")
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

    assert cue.startswith("Turns 1-2: search, change (HAT030) failed\n")


def test_a_headline_names_files_beside_the_tool_that_changed_them():
    plan = calls("TodoWrite", "ok", todos=["Update recorder.js"])
    edit = calls("Edit", "ok", file_path="web/index.html", old_string="drone.js", new_string="")

    assert cue_of(turns_of(user("Go."), plan, plan, edit)).startswith(
        "Turns 1-3: TodoWrite ×2, Edit (index.html)\n"
    )


def test_some_of_a_lists_results_do_not_read_as_all_of_them():
    offers = [{"offer_id": f"OF{n}00", "seller": "North Trading", "city": "Oslo"} for n in range(4)]
    turns = turns_of(user("Go."), calls("search", json.dumps(offers)))

    assert "1 of 4, as {offer_id, seller, city}: {OF000, North Trading, Oslo}" in cue_of(turns, 80)
    assert "all 4" in cue_of(turns)


def test_a_view_of_code_keeps_the_lines_that_the_agent_went_on_to_speak_of():
    source = 'def less(a, b):\n    """Compare."""\n' + "    a = a.strip()\n" * 40
    view = calls("bash", f"{source}    raise TypeError(b)", command="cat order.py")

    cue = cue_of(turns_of(user("Go."), view, says("Hm, `TypeError`")))

    assert cue.endswith("def less(a, b):\n  …\n      a = a.strip()\n      raise TypeError(b)")


def test_a_teams_program_is_told_by_what_it_printed_and_not_only_by_its_status():
    output = "exitcode: 0 (execution succeeded)\nCode output:\nshortest path 42"
    ran = [replace(message, speaker="Computer_terminal") for message in says(output)]

    assert "shortest path 42" in cue_of(turns_of(user("Go."), ran))


def test_a_teams_cue_has_what_was_done_and_what_speaks_to_the_task_once():
    def member(name, text):
        return [replace(message, speaker=name) for message in says(text)]

    page = (
        "I clicked 'Times'.\n\nShop our 20 mugs.\n\n\n# Times\nThe last train leaves Oslo at 23:10."
    )
    turns = turns_of(user("Go."), member("Surfer", page), member("Surfer", page))
    request = CueRequest(RawPage(1, turns[1:]), 400, "When does the last train leave?")

    assert ExtractiveEngine().cue(request).text.split("\n")[1:] == [
        "[turn 2] Surfer: I clicked 'Times'. … The last train leaves Oslo at 23:10."
    ]
    empty = turns_of(user("Go."), member("Surfer", "I clicked 'PDF'.\n\nDownload\n0 of 0\nZoom"))
    assert "clicked" not in cue_of(empty)
