"""What the prompts of `check` and `audit` share."""

import sys
from collections.abc import Sequence

from second_opinion.model.evidence import OUTPUT, CommandRun
from second_opinion.model.target import TargetFile
from second_opinion.prompts import Quoter, evidence, paragraphs, wording
from second_opinion.prompts.pieces import split


def whole(files: Sequence[TargetFile], quote: Quoter) -> str:
    return paragraphs(*(piece.text for piece in split(files, sys.maxsize, quote)))


def command(run: CommandRun | None, quote: Quoter) -> str:
    return paragraphs(evidence.command(run, quote), wording("gate-output", name=OUTPUT)) if run else ""
