import pytest

from memory.text.effects import ToolEffects
from memory.transcript import ToolCall


@pytest.mark.parametrize(
    ("name", "arguments", "changes"),
    [
        *((name, {}, True) for name in ("drop_table", "chargeCard", "update_list", "frobnicate")),
        *((name, {}, False) for name in ("get_refund", "think", "transfer_to_human_agents")),
        ("transfer_to_account", {}, True),
        ("bash", {"command": "grep -r berth ."}, False),
        ("bash", {"command": "rm berths.py"}, True),
        ("str_replace_editor", {"command": "view"}, False),
    ],
)
def test_the_guess(name, arguments, changes):
    assert ToolEffects().changes(ToolCall("", name, arguments)) is changes
