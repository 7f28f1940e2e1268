"""Who sits on the panel, and under which labels."""

import os
from collections.abc import Sequence

from second_opinion.config.find import check_backend, default_profile
from second_opinion.config.load import check_backend_name
from second_opinion.config.schema import Config, Profile, Settings
from second_opinion.config.values import parse_seat
from second_opinion.errors import ConfigError, UsageError
from second_opinion.model.options import Options
from second_opinion.model.seat import CHAIR, Panel, Panelist, Seat
from second_opinion.text.nearest import nearest


def check_seat_options(options: Options) -> None:
    if options.get("profile") and options.get("seats"):
        raise UsageError("--profile and --with cannot be used together. Choose one.")
    if options.get("chair") and options.get("no_chair"):
        raise UsageError("--chair and --no-chair cannot be used together. Choose one.")


def chosen_profile(config: Config, options: Options) -> tuple[str, Profile] | None:
    """Return the seats that the user has named or configured, or None if there are none yet."""
    settings = config.settings
    if specs := options.get("seats"):
        seats = tuple(
            seat_from(spec, settings) for spec in ([specs] if isinstance(specs, str) else specs)
        )
        return "", Profile(
            panelists=seats, chair=settings.default_chair if len(seats) > 1 else None
        )
    name = options.get("profile") or default_profile(settings)
    if name in settings.profiles:
        return name, settings.profiles[name]
    if name:
        raise ConfigError(
            f"there is no profile {name!r} in {config.path}. {nearest(name, settings.profiles)}"
        )
    if settings.profiles:
        names = ", ".join(sorted(settings.profiles))
        raise ConfigError(
            f"choose a profile with -p ({names}), or set default_profile in {config.path}."
        )
    return None


def seat_from(spec: str, settings: Settings) -> Seat:
    try:
        seat = parse_seat(spec)
        check_backend_name(seat.backend, settings, check_backend)
    except ValueError as error:
        raise UsageError(f"bad seat {spec!r}: {error}") from error
    return seat


def seat_panel(name: str, profile: Profile, settings: Settings, options: Options) -> Panel:
    chair = None if options.get("no_chair") else profile.chair
    if spec := options.get("chair"):
        chair = seat_from(spec, settings)
        if len(profile.panelists) < 2:
            raise UsageError(
                "--chair needs at least two panelists. Add one with --with, or drop --chair."
            )
    if settings.anonymize:
        seats = sorted(profile.panelists, key=lambda _: os.urandom(8))
        labels = [*(f"Panelist {letters(index)}" for index in range(len(seats))), CHAIR]
    else:
        seats = list(profile.panelists)
        names = [seat.name or seat.spec for seat in seats]
        names.append(f"chair {chair.name or chair.spec}" if chair else "")
        labels = _distinct(names)
    return Panel(
        panelists=tuple(map(Panelist, labels, seats)),
        chair=Panelist(labels[-1], chair) if chair else None,
        profile=name,
        anonymous=settings.anonymize,
    )


def letters(index: int) -> str:
    """Spell an index in letters: A to Z, then AA."""
    last = chr(ord("A") + index % 26)
    if index < 26:
        return last
    return letters(index // 26 - 1) + last


def _distinct(names: Sequence[str]) -> list[str]:
    labels: list[str] = []
    for name in names:
        label = name
        count = 1
        while label in labels or (count > 1 and label in names):
            count += 1
            label = f"{name} #{count}"
        labels.append(label)
    return labels
