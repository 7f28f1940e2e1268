import random
import tomllib

import pytest

from second_opinion.config.values import parse_duration, parse_seat
from second_opinion.engine.seating import letters
from second_opinion.model.family import answering_family, seat_family
from second_opinion.model.seat import EFFORTS, Seat

FULL = """\
default_profile = "quick"
default_mode = "plan"
default_chair = { backend = "claude", model = "opus" }
timeout = "1h30m"
anonymize = true
history = true
history_days = 30

[profiles.quick]
description = "Один взгляд"
panelists = [{ backend = "codex", effort = "medium" }]

[profiles.panel]
mode = "security"
panelists = [
  { name = "first", backend = "claude", model = "opus", effort = "high", fallback = [{ backend = "codex" }] },
  { backend = "pi", provider = "ollama", model = "m:cloud" },
]
chair = { backend = "claude" }

[backends.claude]
command = "/opt/claude"
args = ["--flag"]
env = { ANTHROPIC_API_KEY = "" }

[modes.review]
format = "## Mine"
instructions = ""

[modes.security]
description = "Security audit"
repo = true
instructions = "Audit it."
"""


@pytest.mark.parametrize("saved", [FULL, "\ufeff" + FULL.replace("\n", "\r\n")])
def test_a_full_config_loads_however_it_was_saved(so, saved):
    so.configure(saved)
    out = so("profiles").out
    assert out.index("panel") < out.index("quick (default): Один взгляд")
    assert "- claude:opus@high (first, falls back to codex)" in out


def test_modes_are_overridden_field_by_field(so):
    so.configure(FULL)
    listed = dict(line.split(maxsplit=1) for line in so("modes").out.splitlines())
    assert sorted(listed) == ["audit", "debug", "general", "plan", "review", "security"]
    assert listed["plan"].endswith("(default)")
    assert listed["review"].endswith("[repo access] [customized]")
    assert listed["security"].endswith("[repo access] [custom]")
    review = tomllib.loads(so("modes", "review", "--toml").out)["modes"]["review"]
    assert review["format"] == "## Mine" and review["instructions"].startswith("Review the change")
    panelists, chair = so("modes", "security").out.split("# Chair")
    assert "Audit it." in panelists and "## Consensus" in chair


def test_printed_modes_paste_back_unchanged(so):
    before = so("modes", "review").out
    so.configure(so("modes", "--toml").out)
    assert so("modes", "review").out == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("histroy = true", "histroy: unknown key. Did you mean 'history'?"),
        (
            "[profiles.p]\npanelists = [{ backend = 'pi', modle = 'x' }]",
            "profiles.p.panelists[0].modle: unknown key. Did you mean 'model'?",
        ),
        (
            "[profiles.p]\npanelists = [{ model = 'x' }]",
            "profiles.p.panelists[0]: needs the key 'backend'",
        ),
        (
            "[profiles.p]\npanelists = [{ backend = 'codx' }]",
            "panelists[0].backend: unknown backend 'codx'. Did you mean 'codex'?",
        ),
        (
            "[profiles.p]\npanelists = ['claude']",
            "profiles.p.panelists[0]: Expected `table`, got `str`",
        ),
        ("[profiles.p]\npanelists = []", "profiles.p.panelists: needs at least one"),
        ("[profiles.p]\npanelists = [{ backend = 'pi', model = '--x' }]", "cannot start with '-'"),
        ('[profiles.p]\npanelists = [{ backend = "pi", name = "a\\nb" }]', "control character"),
        (
            "default_chair = { backend = 'pi', fallback = [{ backend = 'pi', fallback = [{ backend = 'pi' }] }] }",
            "do not nest",
        ),
        ("default_profile = 'x'", "default_profile: there is no profile 'x'"),
        ("default_mode = 'plna'", "Did you mean 'plan'?"),
        ("timeout = '0s'", "timeout: must be more than zero"),
        ("timeout = 90", "timeout: Expected `str`"),
        ("history_days = 0", "history_days: must be from 1 to 36500"),
        (
            "[backends.claude]\ncommand = './claude'",
            "backends.claude.command: must be a name on PATH",
        ),
        (
            "[backends.lab]\ntype = 'opnai'",
            "backends.lab.type: unknown backend 'opnai'. Did you mean 'openai'?",
        ),
        ("[backends.lab]\ntype = 'openai'", "backends.lab: needs the key 'base_url'"),
        ("[backends.openrouter]\ndata_collection = 'alow'", "Did you mean 'allow'?"),
        ("a = ", "is not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_way_out(so, text, words):
    so.configure(text)
    done = so("profiles")
    assert done.code == 1
    assert str(so.config) in done.err and words in done.err


def test_config_path_order(so, tmp_path):
    for name in ("flag.toml", "variable.toml", "xdg/second-opinion/config.toml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"[profiles.{name[:3]}]\npanelists = [{{ backend = 'pi' }}]")
    env = {
        "SECOND_OPINION_CONFIG": str(tmp_path / "variable.toml"),
        "XDG_CONFIG_HOME": str(tmp_path / "xdg"),
    }
    assert so("profiles", "--config", "flag.toml", env=env).out.startswith("fla")
    assert so("profiles", env=env).out.startswith("var")
    relative = so("profiles", env=env | {"SECOND_OPINION_CONFIG": "variable.toml"})
    assert relative.out.startswith("xdg") and "SECOND_OPINION_CONFIG is ignored" in relative.err
    assert so("profiles", env={"XDG_CONFIG_HOME": "xdg"}).code == 1


@pytest.mark.parametrize(
    ("spec", "model", "effort"),
    [
        ("pi", "", ""),
        ("pi@max", "", "max"),
        ("pi:a/b:cloud@low", "a/b:cloud", "low"),
        ("pi:m@", "m", ""),
        ("pi:m@20250514", "m@20250514", ""),
        ("pi:m@2025@off", "m@2025", "off"),
    ],
)
def test_seat_specs(spec, model, effort):
    assert parse_seat(spec) == Seat(backend="pi", model=model, effort=effort)


def test_any_spec_is_refused_or_reads_back_the_same():
    rng = random.Random(1)
    atoms = ["pi", ":", "@", "-", "/", " ", "\n", "é", "7", "m", *EFFORTS]
    read = 0
    for _ in range(5000):
        try:
            seat = parse_seat("".join(rng.choices(atoms, k=rng.randrange(7))))
        except ValueError:
            continue
        read += 1
        assert seat.backend and seat.spec.isprintable() and not seat.model.startswith("-")
        if seat.effort:
            assert parse_seat(seat.spec) == seat
    assert read > 1000


def test_durations():
    assert [parse_duration(text) for text in ("0", "90s", "1h30m", "1.5s", "250ms")] == [
        0,
        90,
        5400,
        1.5,
        0.25,
    ]
    for text in ("", "5", "-1s", "1d", "s", "1 s"):
        with pytest.raises(ValueError, match="not a duration"):
            parse_duration(text)
    with pytest.raises(ValueError, match="too long"):
        parse_duration("9999999999h")


def test_letters_go_on_past_z():
    assert [letters(index) for index in (0, 25, 26, 27, 702)] == ["A", "Z", "AA", "AB", "AAA"]


@pytest.mark.parametrize(
    ("seat", "family"),
    [
        ({"backend": "claude"}, "anthropic"),
        ({"backend": "pi", "model": "github-copilot/claude-opus-5"}, "anthropic"),
        ({"backend": "pi", "model": "ollama/qwen3-coder:30b"}, "alibaba"),
        ({"backend": "openrouter", "model": "openai/o4-mini"}, "openai"),
        ({"backend": "lab", "model": "m1"}, "lab"),
        ({"backend": "lab", "model": "gpt-6", "family": "Acme"}, "acme"),
    ],
)
def test_family_comes_from_the_model_else_the_backend(seat, family):
    assert seat_family(Seat(**seat)) == family


def test_a_silent_switch_changes_the_family():
    mine, other = (
        Seat(backend="lab", model="m1", family="acme"),
        Seat(backend="lab", model="m2", family="zenith"),
    )
    answered = [
        answering_family(mine, model, [mine, other]) for model in ("m1", "m1-0612", "m2", "gpt-6")
    ]
    assert answered == ["acme", "acme", "zenith", "openai"]
