"""Finds the backends that are ready, and proposes a panel from them without calling a model."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from msgspec import Struct

from second_opinion.backends import AGENT_CLIS
from second_opinion.cancel import Cancel
from second_opinion.config.schema import Profile
from second_opinion.engine.seats import Seats
from second_opinion.errors import ConfigError
from second_opinion.model.call import Readiness
from second_opinion.model.family import known_family, seat_family
from second_opinion.model.seat import Seat

_GLANCE_SECONDS = 2  # for a list that is only shown; offline, a CLI may try for much longer
_ENOUGH_FAMILIES = 3  # past this, no seat is added beside the agent CLIs
# Words of a model's name, not model IDs, so that new releases need no change here.
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|\bbge\b|minilm|tts|whisper|transcri|audio|realtime|\blive\b|imag|dall|video|\bveo\b|sora"
    r"|moderation|guard|search|computer-use|robotics"
)
_SPECIAL = re.compile(r"\b(?:mini|nano|lite|flash|fast|haiku|small|tiny|oss|gemma)\b")
_VERSION = re.compile(r"(?<![\d.])\d(?:[.-]\d)?(?![\db])")  # neither a date nor a size
_OTHER_WAYS = """\
Or use an API key (OPENAI_API_KEY, XAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY) or Ollama:
  `so init` finds their models, and -w openai:MODEL or -w ollama:MODEL names one.
To see a review first, with no account and no network, run `so demo`."""


class Found(Struct, frozen=True):
    """What one backend offers."""

    name: str
    readiness: Readiness
    models: tuple[str, ...] = ()  # those that can chat, the likeliest choice first


def survey(
    seats: Seats, names: Sequence[str], cancel: Cancel, *, listing: Sequence[str] = ()
) -> list[Found]:
    """Probe each backend, and list the models of those in `listing`."""
    backends = {name: seats.backend(name) for name in names}

    def look(name: str) -> Found:
        readiness = backends[name].probe(cancel)
        with cancel.within(_GLANCE_SECONDS if _has_own_default(name) else None) as token:
            listed = backends[name].models(token) if readiness.ready and name in listing else []
        models = [each for each in listed if _is_seatable(each)]
        if name not in AGENT_CLIS:
            return Found(name, readiness, tuple(_ranked(models)))
        # A CLI lists its default first, and providers with a login before those that bill a key.
        providers = groupby(models[1:], key=lambda model: model.partition("/")[0])
        return Found(
            name,
            readiness,
            (*models[:1], *(each for _, own in providers for each in _ranked(list(own)))),
        )

    with ThreadPoolExecutor(len(names)) as pool:
        return list(pool.map(look, names))


def propose(seats: Seats, cancel: Cancel) -> Profile:
    """Propose a panel for a first run.

    It takes only agent CLIs: choosing among metered models is left to `so init`.
    """
    found = survey(
        seats,
        AGENT_CLIS,
        cancel,
        listing=[name for name in AGENT_CLIS if not _has_own_default(name)],
    )
    if chosen := one_per_family(found, seats):
        return panel_of(chosen)
    raise ConfigError(_no_seat(found))


def one_per_family(found: Sequence[Found], seats: Seats) -> tuple[Seat, ...]:
    """Pick a seat for each family. Each backend gets one before any gets a second."""
    panel: dict[str, Seat] = {}
    offers = [(each.name, _candidates(each, seats)) for each in found if each.readiness.ready]
    endpoints = [offer for offer in offers if offer[0] not in AGENT_CLIS]
    for name, candidates in offers + endpoints * _ENOUGH_FAMILIES:
        seat = next((seat for seat in candidates if seat_family(seat) not in panel), None)
        if seat and (name in AGENT_CLIS or len(panel) < _ENOUGH_FAMILIES):
            panel[seat_family(seat)] = seat
    return tuple(panel.values())


def panel_of(chosen: tuple[Seat, ...]) -> Profile:
    return Profile(
        description="One seat for each family",
        panelists=chosen,
        chair=chosen[0] if chosen[1:] else None,
    )


def _no_seat(found: Sequence[Found]) -> str:
    lines = ["no profiles are configured, and no agent CLI is ready. Set up one or more:"]
    for each in found:
        advice = [
            f"{problem.text}. {problem.fix}" for problem in each.readiness.problems if problem.fatal
        ]
        lines.append(f"  {each.name}: {' '.join(advice) or 'sign in to it and choose a model.'}")
    return "\n".join([*lines, _OTHER_WAYS])


def _has_own_default(backend: str) -> bool:
    """Say whether to leave the model to the backend.

    A CLI for one vendor's models keeps its default up to date, which a name in the config would not
    be.
    """
    return backend in AGENT_CLIS and bool(known_family(backend))


def _candidates(found: Found, seats: Seats) -> list[Seat]:
    if _has_own_default(found.name):
        return [Seat(backend=found.name)]
    offered = (Seat(backend=found.name, model=model) for model in found.models)
    if found.name in AGENT_CLIS:
        return list(offered)
    # A model of unknown family could be a second seat of a known one.
    known = [seat for seat in offered if known_family(seat.model)]
    unknown = [Seat(backend=found.name, model=model) for model in found.models[:1]]
    return sorted(known or unknown, key=lambda seat: bool(seats.traits(seat).retention))


def _is_seatable(model: str) -> bool:
    return model.isprintable() and model[:1] not in "-" and not _NOT_FOR_CHAT.search(model.lower())


def _ranked(models: Sequence[str]) -> list[str]:
    """Sort models best first, guessing from their names.

    The family with the most models leads; then full size, the newest, the plainest name.
    """
    sizes = Counter(map(known_family, models))

    def rank(model: str) -> tuple[int, str, bool, float, int]:
        name = model.lower().rpartition("/")[2]
        family = known_family(model)
        version = float(found[0].replace("-", ".")) if (found := _VERSION.search(name)) else 0
        return (
            -sizes[family] if family else 0,
            family,
            bool(_SPECIAL.search(name)),
            -version,
            len(name),
        )

    return sorted(models, key=rank)
