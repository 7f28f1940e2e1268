"""`so runs`"""

from pathlib import Path

import click
import msgspec

from second_opinion.api.runs import Record, RunSummary, cancel_run, list_runs, show_run, wait_for_run
from second_opinion.cli import flags
from second_opinion.cli.output import Output
from second_opinion.cli.streams import warn, write
from second_opinion.config.values import parse_duration
from second_opinion.errors import Exit, HistoryError, UsageError
from second_opinion.report import json
from second_opinion.report.text import fenced, one_line


class _Group(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not ctx.resilient_parsing:  # surplus words are ignored
            return "", click.Command(""), []
        return super().resolve_command(ctx, args)


@click.group("runs", cls=_Group, invoke_without_command=True)
@click.option("-n", "--limit", default=20, metavar="N", help="How many to list; 0 for all.  [default: 20]")
@click.pass_context
def command(context: click.Context, limit: int) -> None:
    """List recent runs, newest first. RUN is any unique part of a run's ID, or `last`."""
    if context.invoked_subcommand:
        return
    rows = [_row(run) for run in list_runs(limit)]
    if not rows:
        warn("no runs are recorded.")
    write(_table(rows))


@command.command()
@click.argument("run")
@flags.output
@click.option("--prompt", is_flag=True, help="Include the prompt that was sent.")
@click.option("--json", "record", is_flag=True, help="Print the whole record as JSON.")
@click.option("--proof", metavar="ID", help="Print a finding's reproduction script.")
@click.option("--patch", metavar="ID", help="Print the patch that came with it.")
def show(
    run: str,
    format: str | None,
    outputs: tuple[Path, ...],
    reveal: bool,
    prompt: bool,
    record: bool,
    proof: str | None,
    patch: str | None,
) -> int:
    """Print every round of RUN."""
    output = Output(format, outputs)
    found = show_run(run, reveal=reveal)
    if proof or patch:
        write(_reproduction(found, proof or patch or "", "script" if proof else "patch"))
    elif record:
        fields = msgspec.to_builtins(msgspec.structs.replace(found, later_rounds=()))
        later = {"later_rounds": list(map(json.public, found.later_rounds))} if found.later_rounds else {}
        write(json.dumps(fields | {"result": json.public(found.result)} | later))
    else:
        if prompt:
            write(f"# Prompt\n\n{fenced(found.prompt)}\n\n")
        return Exit.OK if output.show(found.rounds) else Exit.ERROR
    return Exit.OK


@command.command()
@click.argument("run", default="last")
@click.option("--timeout", metavar="DURATION", help="Give up after this long, with exit 11.")
@flags.output
def wait(run: str, timeout: str | None, format: str | None, outputs: tuple[Path, ...], reveal: bool) -> int:
    """Wait for RUN, print its result and exit with its code."""
    output = Output(format, outputs)
    try:
        seconds = parse_duration(timeout) if timeout else None
    except ValueError as error:
        raise UsageError(f"--timeout: {error}") from error
    result = wait_for_run(run, timeout=seconds, reveal=reveal)
    written = output.show([result])
    return result.exit_code or (Exit.OK if written else Exit.ERROR)


@command.command()
@click.argument("run")
def cancel(run: str) -> None:
    """End RUN's seats, keeping the answers that have arrived."""
    warn("cancelled." if cancel_run(run) else "that run had already ended.")


@command.command("stats")
@click.option("--format", type=click.Choice(["md", "json"]), default="md", help="Format of stdout.  [default: md]")
def stats_(format: str) -> None:
    """Show what each model has cost and found, over all runs, pruned ones too."""
    from second_opinion.api.stats import stats
    from second_opinion.report.stats import render

    write(json.dumps(stats()) if format == "json" else render(stats()))


def _reproduction(record: Record, finding: str, part: str) -> str:
    from second_opinion.model.review import ReviewResult

    reviews = [each for each in record.rounds if isinstance(each, ReviewResult)]
    proofs = {each.id: each.proof for review in reviews for each in review.findings if each.proof}
    if text := str(getattr(proofs.get(finding.upper()), part, "")):
        return text if text.endswith("\n") else f"{text}\n"
    others = ", ".join(name for name, proof in proofs.items() if getattr(proof, part))
    advice = f"These have one: {others}." if others else "`so review --prove` asks for them."
    raise HistoryError(f"run {record.id} has no {part} for {finding}. {advice}")


def _row(run: RunSummary) -> list[str]:
    state = f"{run.answered}/{run.asked} ok" if run.state == "finished" else run.state
    subject = one_line(run.subject).encode()
    shown = subject[:60].decode(errors="ignore") + "…" * (len(subject) > 60)
    return [run.id, one_line(run.profile) or "(ad hoc)", one_line(run.mode), state, shown]


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)
