from memory.events import BankOperation, BankUpdate
from memory.proactive import Bank, bank_at


def update(bank, turn, *operations):
    return BankUpdate(turn=turn, operations=bank.settle(operations, turn))


FIRST = update(
    Bank(),
    1,
    BankOperation("update_status", "starting"),
    BankOperation("save_knowledge", "/etc is read-only", cites=(0,)),
    BankOperation("save_procedural", "pip failed"),
)
BANK = Bank().after(FIRST)


def test_the_four_operations_fill_and_change_the_three_layers():
    second = update(
        BANK,
        2,
        BankOperation("update_status", "halfway"),
        BankOperation("delete", entry_id=BANK.procedural[0].id),
    )

    before, after = bank_at([FIRST, second], 1), bank_at([FIRST, second], 2)

    assert (before.status, before.procedural[0].content) == ("starting", "pip failed")
    assert (after.status, after.procedural) == ("halfway", ())
    assert after.knowledge[0].cites == (0,)
    assert bank_at([FIRST], 0) == Bank()


def test_an_operation_that_can_change_nothing_is_kept_with_its_reason():
    delete = BankOperation("delete", entry_id=BANK.knowledge[0].id)
    unknown, empty = BankOperation("delete", entry_id="x"), BankOperation("save_knowledge", " ")

    second = update(BANK, 2, delete, delete, unknown, empty)

    assert [bool(operation.error) for operation in second.operations] == [False, True, True, True]
    assert BANK.after(second).entries == BANK.procedural


def test_the_status_is_cut_at_2000_characters():
    long = update(BANK, 2, BankOperation("update_status", "x" * 5_000))

    assert len(BANK.after(long).status) == 2_000


def test_above_fifty_entries_a_prompt_gets_the_best_twenty_of_each_layer():
    saves = (BankOperation("save_knowledge", f"note number {n}") for n in range(49))
    large = BANK.after(update(BANK, 2, *saves))

    shown = large.shown_for("Can I write to /etc?")

    assert (len(shown.knowledge), len(shown.procedural)) == (20, 1)
    assert shown.knowledge[0].content == "/etc is read-only"
