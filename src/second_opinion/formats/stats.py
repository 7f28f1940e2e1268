"""`so runs stats` as Markdown."""

from collections.abc import Sequence

from second_opinion.history.stats import SeatStats
from second_opinion.model.call import Usage
from second_opinion.text.escaping import code
from second_opinion.text.parts import count, duration, spent


def render(seats: Sequence[SeatStats]) -> str:
    if not seats:
        return "Nothing is recorded yet.\n"
    calls = count(sum(each.calls for each in seats), "call")
    total = "; ".join(filter(None, (calls, spent(sum((each.usage for each in seats), Usage())))))
    return "\n".join([*map(_seat, seats), f"## Total\n- {total}\n"])


def _seat(each: SeatStats) -> str:
    failures = ", ".join(f"{number} {kind}" for kind, number in sorted(each.failures.items()))
    rows = [count(each.calls, "call") + (f"; failed: {failures}" if failures else "; none failed")]
    if others := [model for model in each.models if model != each.seat.partition(":")[2]]:
        rows.append(f"answered as {', '.join(map(code, others))}")
    if each.median_seconds is not None:
        rows.append(f"median {duration(each.median_seconds)}")
    if used := spent(each.usage):
        rows.append(used)
    if each.dropped_rate is not None:
        rows.append(
            f"findings: {each.agreed} agreed, {each.alone} alone; {each.rejected} rejected, {each.fixed} fixed"
        )
        rows.append(f"quotes not found: {each.dropped} ({each.dropped_rate:.0%})")
    return f"## {code(each.seat)}\n" + "".join(f"- {row}\n" for row in rows)
