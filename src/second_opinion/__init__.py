"""Put a question, a plan or a code change before a blind panel of models."""

from importlib import import_module

__version__ = "0.1.0"
TYPE_CHECKING = False  # importing `typing` here would come before Ctrl-C is handled

if TYPE_CHECKING:
    from second_opinion.api.ask import ask as ask
    from second_opinion.api.audit import audit as audit
    from second_opinion.api.check import check as check
    from second_opinion.api.debate import debate as debate
    from second_opinion.api.followup import followup as followup
    from second_opinion.api.job import dry_run as dry_run
    from second_opinion.api.later import cross as cross
    from second_opinion.api.later import recheck as recheck
    from second_opinion.api.pull import PullRequest as PullRequest
    from second_opinion.api.review import review as review
    from second_opinion.api.route import route as route
    from second_opinion.api.runs import cancel_run as cancel_run
    from second_opinion.api.runs import list_runs as list_runs
    from second_opinion.api.runs import show_run as show_run
    from second_opinion.api.runs import wait_for_run as wait_for_run
    from second_opinion.api.stats import stats as stats
    from second_opinion.cancel import Cancel as Cancel
    from second_opinion.errors import SoError as SoError
    from second_opinion.findings.merge import merge as merge
    from second_opinion.model.ask import AskResult as AskResult
    from second_opinion.model.audit import AuditResult as AuditResult
    from second_opinion.model.check import CheckResult as CheckResult
    from second_opinion.model.debate import DebateResult as DebateResult
    from second_opinion.model.finding import Finding as Finding
    from second_opinion.model.followup import FollowupResult as FollowupResult
    from second_opinion.model.review import ReviewResult as ReviewResult
    from second_opinion.model.route import NoPanelNeeded as NoPanelNeeded
    from second_opinion.model.route import Route as Route

# Loaded on use, so that no command pays for another's imports.
_EXPORTS = {
    "api.ask": ["ask"],
    "api.audit": ["audit"],
    "api.check": ["check"],
    "api.debate": ["debate"],
    "api.job": ["dry_run"],
    "api.later": ["cross", "followup", "recheck"],
    "api.pull": ["PullRequest"],
    "api.review": ["review"],
    "api.route": ["route"],
    "api.runs": ["cancel_run", "list_runs", "show_run", "wait_for_run"],
    "api.stats": ["stats"],
    "cancel": ["Cancel"],
    "errors": ["SoError"],
    "findings.merge": ["merge"],
    "model.ask": ["AskResult"],
    "model.audit": ["AuditResult"],
    "model.check": ["CheckResult"],
    "model.debate": ["DebateResult"],
    "model.finding": ["Finding"],
    "model.followup": ["FollowupResult"],
    "model.review": ["ReviewResult"],
    "model.route": ["NoPanelNeeded", "Route"],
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
