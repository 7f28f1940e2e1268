"""Put a question, a plan or a code change before a blind panel of models."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from second_opinion.api.ask import ask as ask
    from second_opinion.api.job import dry_run as dry_run
    from second_opinion.api.later import cross as cross
    from second_opinion.api.later import followup as followup
    from second_opinion.api.later import recheck as recheck
    from second_opinion.api.review import review as review
    from second_opinion.api.runs import cancel_run as cancel_run
    from second_opinion.api.runs import list_runs as list_runs
    from second_opinion.api.runs import show_run as show_run
    from second_opinion.api.runs import wait_for_run as wait_for_run
    from second_opinion.api.stats import stats as stats
    from second_opinion.cancel import Cancel as Cancel
    from second_opinion.errors import SoError as SoError
    from second_opinion.findings.merge import merge as merge
    from second_opinion.model.ask import AskResult as AskResult
    from second_opinion.model.finding import Finding as Finding
    from second_opinion.model.followup import FollowupResult as FollowupResult
    from second_opinion.model.review import ReviewResult as ReviewResult

# Loaded on use, so that no command pays for another's imports.
_EXPORTS = {
    "api.ask": ["ask"],
    "api.job": ["dry_run"],
    "api.later": ["cross", "followup", "recheck"],
    "api.review": ["review"],
    "api.runs": ["cancel_run", "list_runs", "show_run", "wait_for_run"],
    "api.stats": ["stats"],
    "cancel": ["Cancel"],
    "errors": ["SoError"],
    "findings.merge": ["merge"],
    "model.ask": ["AskResult"],
    "model.finding": ["Finding"],
    "model.followup": ["FollowupResult"],
    "model.review": ["ReviewResult"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
