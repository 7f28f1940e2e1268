"""`so runs show [RUN] FINDING`"""

from second_opinion.cli.output import Output
from second_opinion.cli.streams import write
from second_opinion.errors import HistoryError
from second_opinion.formats import json, jump_list, view_of
from second_opinion.formats.alerts import alerts
from second_opinion.formats.brief import brief
from second_opinion.history.listing import show_run
from second_opinion.history.lookup import LAST, find_run
from second_opinion.model.rounds import CONVERSATIONS, deciding


def show_finding(run: str, name: str, format: str | None, *, reveal: bool) -> None:
    """Print a finding as it stands after the run's last verdict."""
    record = show_run(run, reveal=reveal)
    if run == LAST and record.result.kind in CONVERSATIONS:  # a question was asked since
        record = show_run(find_run(LAST, command="review").id, reveal=reveal)
    result = deciding(record.rounds)
    findings = {each.id: each for group in view_of(result).findings for each in group.findings}
    finding = findings.get(name.upper())
    if not finding:
        raise HistoryError(
            f"run {record.id} has no finding {name}. It has: {', '.join(findings) or 'none'}."
        )
    if format == "json":
        write(json.dumps(finding))
    elif format == "lines":
        own = [alert for alert in alerts(result) if alert.finding.id == finding.id]
        write(jump_list.entries(result, own))
    else:
        Output(format, ()).show_blocks(brief(finding))
