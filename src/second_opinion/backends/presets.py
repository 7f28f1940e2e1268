"""What differs between chat endpoints, as data."""

from typing import Any

from msgspec import Struct, structs

from second_opinion.model.seat import BackendConfig


class Preset(Struct, frozen=True, kw_only=True):
    vendor: str = ""  # empty for an endpoint that the user runs or chose
    base_url: str = ""
    key_variable: str = ""
    structured_output: bool = True
    required: dict[str, Any] = {}  # fields that protect the user: no request goes without them
    optional: dict[str, Any] = {}  # fields that are left out if the endpoint rejects them
    efforts: dict[str, str] = {}  # our levels that the endpoint lacks, and the nearest that it has
    nested_effort: bool = False  # `reasoning.effort` in place of `reasoning_effort`
    routes: bool = False  # hands requests on to other providers, each with its own data policy


GENERIC = Preset(structured_output=False)
OLLAMA = Preset(efforts={"minimal": "low", "xhigh": "high", "max": "high"})
PRESETS = {
    "openai": Preset(
        vendor="OpenAI",
        base_url="https://api.openai.com/v1",
        key_variable="OPENAI_API_KEY",
        required={"store": False},
    ),
    "xai": Preset(
        vendor="xAI",
        base_url="https://api.x.ai/v1",
        key_variable="XAI_API_KEY",
        optional={"store": False},  # its chat completions are stateless with or without this
    ),
    "google": Preset(
        vendor="Google",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        efforts={"xhigh": "high", "max": "high"},
    ),
    "openrouter": Preset(
        vendor="OpenRouter",
        base_url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        # Left on, it cuts the middle out of a prompt that is too long for a small model.
        required={"plugins": [{"id": "context-compression", "enabled": False}]},
        nested_effort=True,
        routes=True,
    ),
    "ollama": OLLAMA,
}


def preset_for(name: str, config: BackendConfig) -> Preset:
    """The preset with the user's settings laid over it.

    Under any other name, `type = "openai"` only names the protocol: neither OpenAI's address nor its key is implied.
    """
    kind = config.type or name
    preset = GENERIC if kind == "openai" != name else PRESETS[kind]
    structured = (
        preset.structured_output if config.structured_output is None else config.structured_output
    )
    return structs.replace(
        preset,
        vendor="" if config.base_url else preset.vendor,
        base_url=config.base_url.strip() or preset.base_url,
        key_variable=config.api_key_env or preset.key_variable,
        structured_output=structured,
        required=preset.required
        | ({"provider": {"data_collection": config.data_collection}} if preset.routes else {}),
    )
