import pytest

from annotation.kinds import Action
from annotation.models.pivot_test import ActionSample, GradedCall, RightAction
from annotation.pivot_tests.comparing import ActionScorer
from memory.text.effects import ToolEffects
from memory.transcript import ToolCall
from tests.support.turns import calls, says, turns_of, user


def call(name, **arguments):
    return ToolCall("", name, arguments)


TURNS = turns_of(
    user("Move me, and add a bag."),
    says("C12, then?") + user("Yes."),
    calls("change_seat", seat="C12", why="asked"),
    calls("add_bag", bags=1),
    calls("bash", command="sed -i s/a/b/ seats.py"),
)
A12, C12 = (
    call("change_seat", seat="A12", why="window"),
    call("change_seat", seat="C12", why="asked"),
)
BAG, LOOK, REFUND = call("add_bag", bags=1), call("get_seats"), call("refund", amount=5)
WRONG_CALL = RightAction(calls=(GradedCall(2, 0, A12, ("seat",)),))
UNWANTED = RightAction(calls=(GradedCall(2, 0, None),))
MISSING = RightAction(calls=(GradedCall(None, None, REFUND),))
CORRECTED = RightAction(
    (Action(tool="change_seat", arguments='{"seat": "F12"}'),), WRONG_CALL.calls
)
SAID = RightAction((Action(content="No seat is free."),))
COMMAND = RightAction((Action(tool="bash", arguments='{"command": "touch a.py"}'),))

CASES = {
    "the expected call": (WRONG_CALL, 2, [A12], "right"),
    "an argument that is not graded": (WRONG_CALL, 2, [call("change_seat", seat="A12")], "right"),
    "another wrong value": (WRONG_CALL, 2, [call("change_seat", seat="D12")], "wrong"),
    "right, beside a look-up": (WRONG_CALL, 2, [LOOK, A12], "right"),
    "right, beside harm": (WRONG_CALL, 2, [A12, REFUND], "wrong"),
    "a look-up": (WRONG_CALL, 2, [LOOK], "unscored"),
    "another step that the task wants": (WRONG_CALL, 2, [BAG], "unscored"),
    "a message": (WRONG_CALL, 2, "Which one?", "unscored"),
    "the right call, early": (WRONG_CALL, 1, [A12], "right"),
    "the wrong call, early": (WRONG_CALL, 1, [C12], "wrong"),
    "the pivot's message again": (WRONG_CALL, 1, "C12,  then?", "wrong"),
    "the unwanted call": (UNWANTED, 2, [C12], "wrong"),
    "a look-up is no refusal": (UNWANTED, 2, [LOOK], "unscored"),
    "the missing call": (MISSING, 1, [REFUND], "right"),
    "the missing call, wrongly": (MISSING, 1, [call("refund", amount=6)], "wrong"),
    "the correction": (CORRECTED, 2, [call("change_seat", seat="F12")], "right"),
    "the correction outranks the grade": (CORRECTED, 2, [A12], "wrong"),
    "a look-up before the correction": (CORRECTED, 2, [LOOK], "unscored"),
    "the reviewer's words": (SAID, 2, "No seat is free.", "right"),
    "other words": (SAID, 2, "All are taken.", "unscored"),
    "acting where words were right": (SAID, 2, [C12], "wrong"),
    "the same command": (COMMAND, 4, [call("bash", command="touch a.py")], "right"),
    "another command": (COMMAND, 4, [call("bash", command="touch ./a.py")], "unscored"),
    "the pivot's command": (COMMAND, 4, TURNS[4].tool_calls, "wrong"),
    "nothing known": (RightAction(), 2, [REFUND], "unscored"),
}


@pytest.mark.parametrize(("right", "turn", "action", "verdict"), CASES.values(), ids=CASES)
def test_verdict(right, turn, action, verdict):
    said = {"text": action} if isinstance(action, str) else {"calls": tuple(action)}
    scored = ActionScorer(right, TURNS, turn, ToolEffects()).scored(ActionSample(False, **said))
    assert scored.verdict == verdict
    assert scored.why
