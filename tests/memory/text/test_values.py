import pytest

from memory.text.values import holds


@pytest.mark.parametrize(
    ("text", "value", "held"),
    [
        ("timeout 30s", "30s", True),
        ("2.30s/it", "30s", False),
        ("loss 0.500", "500", False),
        ("loss 0.500 after 500 steps", "500", True),
        ('"price": 250.0', "250", True),
        ("Step 1.HAT136 is full", "HAT136", True),
        ("card_90210", "90210", False),
        ("HAT1360", "HAT136", False),
    ],
)
def test_a_value_is_found_only_as_itself(text, value, held):
    assert holds(text, value) is held
