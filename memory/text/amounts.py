"""Amounts as short text. One that is not known is empty."""


def compact(count: float | None) -> str:
    """9,412 as 9.4K."""
    count = count or 0
    for size, unit in ((1_000_000, "M"), (1_000, "K")):
        if count >= size * 0.9995:
            return f"{count / size:.{count < size * 99.95:d}f}".removesuffix(".0") + unit
    return str(round(count))


def dollars(amount: float | None) -> str:
    if amount is None:
        return ""
    return f"${amount:,.{4 if 0 < amount < 0.01 else 3 if 0 < amount < 0.1 else 2}f}"


def lasting(seconds: float | None) -> str:
    """94 as 1m 34s."""
    if seconds is None:
        return ""
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.2g}s"
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60:,}h {minutes % 60:02}m"
