"""`so review`."""

from collections.abc import Sequence
from typing import Unpack

from second_opinion.config.values import nearest
from second_opinion.engine.assignment import Assignment
from second_opinion.engine.material import scripts_for, shared_tree
from second_opinion.engine.named_files import NamedFiles
from second_opinion.engine.session import Session
from second_opinion.errors import UsageError
from second_opinion.findings.replies import read_imported
from second_opinion.masking import sanitize
from second_opinion.model.family import voting_families
from second_opinion.model.finding import SEVERITIES, Finding, Severity
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.options import ReviewOptions, StrPath
from second_opinion.protocols.review import first_round as protocol
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.target.collect import unmatched_filters
from second_opinion.target.note import refuse_target_as_note
from second_opinion.target.selection import names, select, split_options
from second_opinion.target.tree import Tree


def review(
    note: str = "",
    *,
    fail_on: Severity | None = None,
    focus: str = "",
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

    `fail_on` is by default the team's, or else major. `focus` says what to look hardest at.
    Each of `evidence` is `[primary:|secondary:|unverified:]FILE`.
    A review that could not judge is a result. Anything that keeps the panel from being asked raises a SoError,
    which with `if_needed` may be NoPanelNeeded.
    """
    selection, options = split_options(given)
    session = Session(options)
    if fail_on is not None and fail_on not in SEVERITIES:
        raise UsageError(f"--fail-on {fail_on!r} is not a severity. {nearest(fail_on, SEVERITIES)}")
    if min_families is not None and min_families < 1:
        raise UsageError("--min-families must be at least 1.")
    if prove and selection.get("patch") is not None:
        raise UsageError(
            "--prove needs the changed code, which a patch does not give. Apply it, and review that."
        )
    refuse_target_as_note(session.project, note)
    if if_needed:
        from second_opinion.protocols.route.api import select_if_needed

        target = select_if_needed(session.project, selection, options.get("repo"), session.settings)
        panel = session.choose_panel()
    else:
        panel = session.choose_panel()  # first, so that a bad seat is told before any file is read
        target = select(session.project, selection, options.get("repo"))
    families = len(voting_families(panel))
    session.note_masked(target.masked)
    session.notices += unmatched_filters(session.project, target)
    named = NamedFiles(session)
    sources = named.sources(evidence)
    claimed = named.documents(claims)
    target = named.listed_in(target)
    inputs = ReviewInputs(
        target=target,
        fail_on=fail_on or target.team.fail_on,
        min_families=min_families or min(families, 2),
        note=sanitize(note).strip(),
        focus=sanitize(focus).strip(),
        evidence=sources,
        claims=claimed,
        command=run or "",
        prove=prove,
        repo=options.get("repo"),
    )
    imported: list[Finding] = []
    for path in names(with_review):
        document = named.required(path)
        imported += read_imported(document.text, document.name)
    tree = Tree(session.project, target.revision, target)
    shared = shared_tree(session, inputs, tree)
    if inputs.min_families > families:
        session.notices.append(
            f"This panel cannot pass: --min-families is {inputs.min_families}, and it has {families}."
        )
    assignment = Assignment(
        command="review",
        panel=panel,
        subject=f"{target.description}: {inputs.note}" if inputs.note else target.description,
        files=[file.path for file in target.files],
        tree=shared,
        target=target,
    )
    with scripts_for(session, inputs, tree) as scripts, session.conduct(assignment):
        state = ReviewState(
            session, inputs, tree, shared=bool(shared), lenses=session.settings.lenses
        )
        result = protocol.review(state, others=imported, scripts=scripts, cross=cross)
        return session.finish(result)
