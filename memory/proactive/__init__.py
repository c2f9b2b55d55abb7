"""Proactive memory: the bank, and a reminder or silence before each turn."""

from memory.state.bank import Bank, Entry, bank_at

__all__ = ["Bank", "Entry", "bank_at"]
