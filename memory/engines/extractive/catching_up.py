"""The rules read a turn at a time. This takes them through the turns that a bank is behind by."""

from collections.abc import Callable

from memory.events import BankOperation, BankUpdate
from memory.state.bank import Bank
from memory.state.requests import BankAnswer, BankRequest, Watch

Update = Callable[[BankRequest], BankAnswer]


def current_bank(watch: Watch, update: Update) -> Bank:
    bank = watch.bank
    for turn in range(watch.first_unbanked + 1, watch.turn + 1):
        recent = tuple(each for each in watch.recent if each.number < turn)
        operations = update(BankRequest(turn, watch.opening, recent, bank)).operations
        bank = bank.after(BankUpdate(turn=turn, operations=bank.settle(operations, turn)))
    return bank


def in_one_step(request: BankRequest, update: Update) -> BankAnswer:
    if request.unbanked == 1:
        return update(request)
    old, new = request.bank, current_bank(request, update)
    gone = (entry for entry in old.entries if not new.get(entry.id))
    operations = [BankOperation("delete", entry_id=entry.id) for entry in gone]
    operations += (
        BankOperation(
            "save_knowledge" if entry.layer == "knowledge" else "save_procedural",
            entry.content,
            cites=entry.cites,
        )
        for entry in new.entries
        if not old.get(entry.id)
    )
    if new.status != old.status:
        operations.append(BankOperation("update_status", new.status))
    return BankAnswer(tuple(operations))
