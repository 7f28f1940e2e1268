"""Who trained a model. Independence is counted in families, never in seats."""

import re
from collections.abc import Iterable

from second_opinion.model.seat import Seat

# Words of a model's name, not model IDs, so that new releases need no change here.
_WORDS = {
    "anthropic": "anthropic claude opus sonnet haiku fable",
    "openai": "openai gpt chatgpt codex",
    "google": "google gemini gemma codegemma",
    "xai": "xai grok",
    "meta": "meta llama codellama",
    "mistral": "mistral mistralai mixtral codestral devstral magistral ministral",
    "deepseek": "deepseek",
    "alibaba": "alibaba qwen qwq",
    "moonshot": "moonshot moonshotai kimi",
    "zhipu": "zhipu glm",
    "minimax": "minimax",
    "microsoft": "microsoft phi",
    "cohere": "cohere",
    "nvidia": "nvidia nemotron",
    "ibm": "ibm granite",
}
_FAMILIES = {word: family for family, words in _WORDS.items() for word in words.split()}


def known_family(model: str) -> str:
    """The family that a model's name shows, or "". A gateway's prefix (`openai/…`) only says who serves it."""
    name = model.lower().rpartition("/")[2]
    if re.match(r"o\d(-|$)", name):
        return "openai"
    return next((_FAMILIES[word] for word in re.findall("[a-z]+", name) if word in _FAMILIES), "")


def seat_family(seat: Seat) -> str:
    """The family that a seat is expected to answer as."""
    stated = (seat.family or known_family(seat.model) or seat.backend).lower()
    return _FAMILIES.get(stated, stated)


def answering_family(seat: Seat, model: str, seated: Iterable[Seat]) -> str:
    """The family of the model that really answered, which a silent switch makes differ from the seat's."""
    if not model or model == seat.model or (seat.family and not seat.model):
        return seat_family(seat)
    if twin := next((other for other in seated if other.model == model), None):
        return seat_family(twin)
    found = known_family(model)
    return found if found and found != known_family(seat.model) else seat_family(seat)
