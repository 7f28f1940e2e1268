"""Progress as plain lines on stderr."""

from second_opinion.cli.streams import warn
from second_opinion.model.reply import Event


def print_event(event: Event) -> None:
    if event.state != "working":
        took = f" after {event.seconds:.0f}s" if event.state in ("answered", "failed") else ""
        warn(f"{event.label} {event.state}{f' ({event.detail})' if event.detail else ''}{took}")
