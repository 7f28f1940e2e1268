"""`so review`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from second_opinion.config.values import nearest
from second_opinion.engine.job import Job
from second_opinion.engine.material import scripts_for, shared_tree
from second_opinion.engine.named_files import NamedFiles
from second_opinion.errors import UsageError
from second_opinion.findings.replies import read_imported
from second_opinion.masking import sanitize
from second_opinion.model.family import voting_families
from second_opinion.model.finding import SEVERITIES, Severity
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.options import ReviewOptions, StrPath
from second_opinion.protocols.review import first_round as protocol
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.target.collect import unmatched_filters
from second_opinion.target.note import refuse_target_as_note
from second_opinion.target.selection import names, select, split_options
from second_opinion.target.tree import Tree

if TYPE_CHECKING:
    pass


def review(
    note: str = "",
    *,
    fail_on: Severity = "major",
    min_families: int | None = None,
    evidence: Sequence[StrPath] = (),
    claims: Sequence[StrPath] = (),
    with_review: Sequence[StrPath] = (),
    run: str | None = None,
    prove: bool = False,
    cross: bool = False,
    if_needed: bool = False,
    **given: Unpack[ReviewOptions],
) -> ReviewResult:
    """Review a change or documents. With no target named: the branch, with the working tree.

    Each of `evidence` is `[primary:|secondary:|unverified:]FILE`.
    A review that could not judge is a result. Anything that keeps the panel from being asked raises a SoError,
    which with `if_needed` may be NoPanelNeeded.
    """
    selection, options = split_options(given)
    job = Job(options)
    if fail_on not in SEVERITIES:
        raise UsageError(f"--fail-on {fail_on!r} is not a severity. {nearest(fail_on, SEVERITIES)}")
    if min_families is not None and min_families < 1:
        raise UsageError("--min-families must be at least 1.")
    if prove and selection.get("patch") is not None:
        raise UsageError(
            "--prove needs the changed code, which a patch does not give. Apply it, and review that."
        )
    refuse_target_as_note(job.project, note)
    if if_needed:
        from second_opinion.protocols.route.api import select_if_needed

        target = select_if_needed(job.project, selection, options.get("repo"), job.settings)
    else:
        job.panel  # noqa: B018 - a mistake in the seats is reported before any file is read
        target = select(job.project, selection, options.get("repo"))
    families = len(voting_families(job.panel))
    job.note_masked(target.masked)
    job.notices += unmatched_filters(job.project, target)
    named = NamedFiles(job)
    sources, claimed = named.sources(evidence), named.documents(claims)
    target = named.listed_in(target)
    basis = ReviewInputs(
        target=target,
        fail_on=fail_on,
        min_families=min_families or min(families, 2),
        note=sanitize(note).strip(),
        evidence=sources,
        claims=claimed,
        command=run or "",
        prove=prove,
        repo=options.get("repo"),
    )
    earlier = map(named.required, names(with_review))
    others = [
        finding for document in earlier for finding in read_imported(document.text, document.name)
    ]
    tree = Tree(job.project, target.revision, target)
    shared = shared_tree(job, basis, tree)
    if basis.min_families > families:
        job.notices.append(
            f"This panel cannot pass: --min-families is {basis.min_families}, and it has {families}."
        )
    with scripts_for(job, basis, tree) as scripts:
        return job.run(
            lambda session: protocol.review(
                ReviewState(session, basis, tree, shared=bool(shared), lenses=job.settings.lenses),
                others=others,
                scripts=scripts,
                cross=cross,
            ),
            command="review",
            subject=f"{target.description}: {basis.note}" if basis.note else target.description,
            files=[file.path for file in target.files],
            tree=shared,
            target=target,
        )
