"""Proposes a panel from the agent CLIs that are installed and signed in."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from second_opinion.backends import AGENT_CLIS
from second_opinion.cancel import Cancel
from second_opinion.config.schema import Profile
from second_opinion.engine.seats import Seats
from second_opinion.errors import ConfigError
from second_opinion.model.call import Readiness
from second_opinion.model.family import known_family, seat_family
from second_opinion.model.seat import Seat

_OTHER_WAYS = """\
Or name a seat yourself:
  with an API key set (OPENAI_API_KEY, XAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY):  -w openai:MODEL
  with a local model:  -w ollama:MODEL"""


def probe_all(seats: Seats, names: Sequence[str], cancel: Cancel) -> dict[str, Readiness]:
    backends = [seats.backend(name) for name in names]
    with ThreadPoolExecutor(len(names)) as pool:
        return dict(zip(names, pool.map(lambda backend: backend.probe(cancel), backends), strict=True))


def propose(seats: Seats, cancel: Cancel) -> Profile:
    """One seat for each family."""
    found = probe_all(seats, AGENT_CLIS, cancel)
    panel: dict[str, Seat] = {}
    for name in (name for name in AGENT_CLIS if found[name].ready):
        candidates = [Seat(backend=name)]
        if not known_family(name):  # it serves many vendors' models, so the model decides
            candidates = [Seat(backend=name, model=model) for model in seats.backend(name).models(cancel)]
        if seat := next((seat for seat in candidates if seat_family(seat) not in panel), None):
            panel[seat_family(seat)] = seat
    if not panel:
        raise ConfigError(no_seat(found))
    chosen = tuple(panel.values())
    return Profile(description="One seat for each family", panelists=chosen, chair=chosen[0] if chosen[1:] else None)


def no_seat(found: dict[str, Readiness]) -> str:
    lines = ["no profiles are configured, and no agent CLI is ready. Set up one or more:"]
    for name, readiness in found.items():
        advice = [f"{problem.text} {problem.fix}" for problem in readiness.problems if problem.fatal]
        lines.append(f"  {name}: {' '.join(advice) or 'sign in to it and choose a model.'}")
    return "\n".join([*lines, _OTHER_WAYS])
