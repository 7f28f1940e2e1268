"""Evidence as seats see it."""

from collections.abc import Iterator, Sequence

from second_opinion.model.evidence import CommandRun, Reproduction, Source
from second_opinion.prompts import Quoter, paragraphs, wording


def sources(given: Sequence[Source], quote: Quoter) -> Iterator[str]:
    if given:
        yield wording("evidence")
        yield from (
            quote("evidence", source.text, name=source.name, tag=source.tag) for source in given
        )


def command(run: CommandRun | None, quote: Quoter) -> str:
    if not run:
        return ""
    outcome = {"exit_code": str(run.exit_code), "stopped": run.stopped}
    return paragraphs(
        wording("command"),
        quote("output", run.output, command=run.command, ran_on=run.tree, **outcome),
    )


def script_runs(finding: str, proof: Reproduction, quote: Quoter) -> Iterator[str]:
    for run in proof.runs:
        yield quote(
            "output",
            run.output,
            finding=finding,
            ran_on=f"the {run.tree} code",
            outcome=run.outcome,
        )


def reproduction(finding: str, proof: Reproduction, quote: Quoter) -> Iterator[str]:
    yield quote("script", proof.script, finding=finding, outcome=proof.summary)
    if proof.patch:
        yield quote("patch", proof.patch, finding=finding)
    yield from script_runs(finding, proof, quote)
