"""Dollars, in words."""

from second_opinion.model.call import Usage


def dollars(amount: float) -> str:
    """Write an amount, so that a small one never looks like nothing."""
    if amount == 0 or amount >= 0.1:
        return f"${amount:,.2f}"
    if amount < 0.0001:
        return "under $0.0001"
    return "$" + f"{amount:.4f}".removesuffix("0").removesuffix("0")


def cost(usage: Usage) -> str:
    """Say what was billed, or nothing if no seat is billed by the token."""
    if not usage.unpriced_calls:
        return "" if usage.cost_usd is None else dollars(usage.cost_usd)
    if not usage.cost_usd:
        return "cost unknown"
    calls = "1 call" if usage.unpriced_calls == 1 else f"{usage.unpriced_calls:,} calls"
    return f"{dollars(usage.cost_usd)} and {calls} of unknown cost"
