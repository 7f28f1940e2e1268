"""`so route` as text."""

from second_opinion.protocols.route.result import Route
from second_opinion.text.escaping import one_line

_ADVICE = {
    "direct": "no panel is needed. Run your tests, or check it yourself.",
    "light": "one round of a panel is enough.",
    "full": "a panel is needed.",
}


def render_route(route: Route) -> str:
    lines = [f"{route.route}: {_ADVICE[route.route]}", *(f"- {reason}" for reason in route.reasons)]
    if route.target:
        lines += [
            f"Target: {route.target}",
            f"lines={route.lines} files={route.files} risk={','.join(route.risks) or 'none'}",
        ]
    if route.documents:
        lines.append(f"Documents of {route.project}: {', '.join(route.documents)}")
    lines += [f"Note: {notice}" for notice in route.notices]
    if route.needs_panel:
        lines.append(f"Next: {_next_step(route)}")
    return "".join(f"{one_line(line)}\n" for line in lines)


def _next_step(route: Route) -> str:
    if route.target:
        return "`so review`, with the same target."
    if route.route == "light":
        return "`so audit TASK -f FILE --depth quick`."
    return "`so audit TASK -f FILE`."
