"""`so check`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from second_opinion import blind
from second_opinion.engine.job import Job
from second_opinion.engine.material import Material, require_whole, seat_voters, shared_tree
from second_opinion.engine.named_files import NamedFiles
from second_opinion.engine.resume import Resumed
from second_opinion.engine.session import Session
from second_opinion.errors import InputError, InvalidStateError, UsageError
from second_opinion.masking import sanitize
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.options import ReviewOptions, StrPath
from second_opinion.model.target import TargetFile
from second_opinion.protocols.check import protocol
from second_opinion.protocols.check.checklist import listed_checks
from second_opinion.protocols.check.result import Check, CheckResult, CheckState
from second_opinion.target.again import changed_since
from second_opinion.target.collect import unmatched_filters
from second_opinion.target.reports import appending
from second_opinion.target.selection import is_named, names, read_patch, select, split_options
from second_opinion.target.tree import FilteredTree, Tree

MAX_CHECKS = 100


def check(
    checks: Sequence[str] = (),
    *,
    checks_file: StrPath | None = None,
    run: str | None = None,
    log: StrPath | None = None,
    continue_run: str | None = None,
    rebut: Mapping[str, str] | None = None,
    override: Sequence[str] = (),
    **given: Unpack[ReviewOptions],
) -> CheckResult:
    """Have fresh reviewers pass or fail each check. With no target named, it is `review`'s default.

    `continue_run` puts that run's fails to reviewers again. There, `rebut` maps IDs to new evidence, and each of
    `override` is `ID` or `ID=REASON`. A round with no verdict is a result; what prevents a round raises a SoError.
    """
    selection, options = split_options(given)
    here = Path(options.get("cwd") or "").absolute()
    log_path = _log_path(log, here)
    if continue_run is not None:
        if checks or checks_file or is_named(selection | {"patch": None}):
            raise UsageError(
                "a run keeps its checks and its target. Drop them, or drop --continue to start anew."
            )
        resumed = Resumed(continue_run, options, "check")
        return _continue(
            resumed,
            rebut or {},
            names(override),
            read_patch(selection.get("patch"), here),
            run,
            log_path,
        )
    if rebut or override:
        raise UsageError("--rebut and --override answer an earlier round. Add --continue RUN.")
    job = Job(options)
    listed = _numbered([*names(checks), *_read_checks(checks_file, job)])
    families = seat_voters(job)
    _refuse_as_log(
        log_path,
        [*names(selection.get("files", ())), *names([checks_file] if checks_file else ())],
        here,
    )
    exclude = _with_log(selection.get("exclude", ()), log_path, job)
    target = select(job.project, selection | {"exclude": exclude}, options.get("repo"))
    job.notices += unmatched_filters(job.project, target)
    require_whole(target)
    job.note_masked(target.masked)
    basis = ReviewInputs(
        target=target,
        fail_on="major",
        min_families=min(families, 2),
        command=run or "",
        repo=options.get("repo"),
    )
    return _logged(_round(job, CheckState(basis=basis, log=log_path), listed), log_path)


def _continue(
    resumed: Resumed,
    rebut: Mapping[str, str],
    override: Sequence[str],
    patch: bytes | None,
    run: str | None,
    log: str,
) -> CheckResult:
    job, rounds = resumed.job, [each for each in resumed.finished if each.kind == "check"]
    if not rounds:
        raise InvalidStateError(
            f"run {resumed.run.id} is not a check. Name one that `so check` made; see `so runs`."
        )
    resumed.require_folder()
    earlier, sheet = rounds[-1].read("result", CheckResult), rounds[-1].read("sheet", CheckState)
    before, log = sheet.basis.target, log or sheet.log
    if patch is not None and before.spec.kind != "patch":
        raise UsageError(
            "--patch is for a run that checked a patch. This one looks at your files by itself."
        )
    command = resumed.command(sheet.basis.command, run)
    _refuse_as_log(log, before.spec.files, job.cwd)
    rebuttals, overrides = _author(rebut, override, earlier)
    before = replace(
        before, spec=replace(before.spec, exclude=_with_log(before.spec.exclude, log, job))
    )
    target = resumed.follow(before, patch=patch, repo=sheet.basis.repo)
    require_whole(
        replace(target, omitted=tuple(entry for entry in target.omitted if entry.stops_pass))
    )
    job.note_masked([key for key in target.masked if key not in before.masked])
    judged = sheet.judged or sheet.basis.target
    delta = changed_since(judged, target, Tree(job.project, target.revision, target))
    if earlier.verdict == "block" and not (delta or rebuttals or overrides):
        job.notices.append(f"Nothing has changed since round {earlier.round}.")
    checks = protocol.with_author(
        earlier.checks, rebuttals, overrides, resumed.run.rounds()[-1].number + 1
    )
    basis = replace(sheet.basis, target=target, command=command)
    call = bool(rebuttals) or not overrides
    result = _round(
        job,
        CheckState(basis=basis, judged=judged, log=log),
        checks,
        resumed,
        earlier,
        delta,
        call=call,
    )
    missed = [each.read("result", CheckResult) for each in rounds] if log != sheet.log else []
    return _logged(result, log, missed)


def _round(
    job: Job,
    sheet: CheckState,
    checks: Sequence[Check],
    resumed: Resumed | None = None,
    earlier: CheckResult | None = None,
    delta: Sequence[TargetFile] = (),
    *,
    call: bool = True,
) -> CheckResult:
    basis, target = sheet.basis, sheet.basis.target
    tree = FilteredTree(job.project, target, filter(None, [sheet.log]))
    shared = shared_tree(job, basis, tree)

    def conduct(session: Session) -> CheckResult:
        gate = Material(session, basis, tree, shared=bool(shared))
        result, whole = protocol.check(gate, checks, earlier, delta, call=call)
        judged = sheet.judged if delta and not whole else None
        session.keep(
            "sheet",
            replace(sheet, basis=replace(basis, command=sanitize(basis.command)), judged=judged),
        )
        return result

    return job.run(
        conduct,
        command="check",
        subject=f"{target.description}: {checks[0].text}",
        files=[file.path for file in target.files],
        tree=shared,
        target=target,
        claim=resumed.claim if resumed else None,
    )


def _read_checks(path: StrPath | None, job: Job) -> list[str]:
    checks = listed_checks(NamedFiles(job).required(str(path)).text) if path else []
    if path and not checks:
        raise InputError(f"{path} holds no checks. Write one on each line.")
    return checks


def _numbered(texts: Sequence[str]) -> list[Check]:
    if not texts or not all(text.strip() for text in texts):
        raise UsageError(
            'a check is missing or blank. Give each as in: so check -c "Every query is bound" -f app.py'
        )
    if len(texts) > MAX_CHECKS:
        raise InputError(
            f"there are {len(texts):,} checks, and the limit is {MAX_CHECKS}. Split them over runs."
        )
    return [
        Check(id=f"C{number}", text=sanitize(text).strip()) for number, text in enumerate(texts, 1)
    ]


def _author(
    rebut: Mapping[str, str], override: Sequence[str], earlier: CheckResult
) -> tuple[dict[str, str], dict[str, str]]:
    rebuttals = {name.strip().upper(): sanitize(text).strip() for name, text in rebut.items()}
    pairs = (each.partition("=") for each in override)
    overrides = {name.strip().upper(): sanitize(reason).strip() for name, _, reason in pairs}
    failing = [each.id for each in earlier.checks if each.status == "fail"]
    live = [
        each.id
        for each in earlier.checks
        if each.status != "overridden" and each.id not in overrides
    ]
    for name in overrides:
        if name not in failing:
            raise UsageError(
                f"--override {name}: no such check has failed. Failed: {', '.join(failing) or 'none'}."
            )
    for name, text in rebuttals.items():
        if name not in live:
            raise UsageError(
                f"--rebut {name}: no such check is in force. Choose from: {', '.join(live) or 'none'}."
            )
        if not text:
            raise UsageError(
                f'--rebut {name} needs evidence, as in: --rebut {name}="db.py:40 validates it"'
            )
    return rebuttals, overrides


def _log_path(log: StrPath | None, cwd: Path) -> str:
    """Checked now, so that a paid round does not end in a mistyped path."""
    if log is None:
        return ""
    path = os.path.realpath(cwd / os.path.expanduser(log))
    place = path if os.path.exists(path) else f"{os.path.dirname(path)}/"
    if os.path.isdir(path) or not os.access(place, os.W_OK):
        raise UsageError(f"--log {log}: cannot write there. Name a file in a folder that exists.")
    return path


def _refuse_as_log(log: str, inputs: Sequence[str], cwd: Path) -> None:
    if log in (os.path.realpath(cwd / os.path.expanduser(name)) for name in inputs):
        raise UsageError(f"--log {log} is one of the files that this run reads. Name another.")


def _with_log(exclude: Sequence[str], log: str, job: Job) -> tuple[str, ...]:
    """A log in the working tree would otherwise become part of the change. `./` spares files of the same name."""
    own = [f"./{os.path.relpath(log, job.project.cwd)}"] if log else []
    return tuple(dict.fromkeys((*names(exclude), *own)))


def _logged(result: CheckResult, log: str, missed: Sequence[CheckResult] = ()) -> CheckResult:
    if not log:
        return result
    from second_opinion.protocols.check.markdown import section

    try:
        with appending(log), open(log, "a", encoding="utf-8") as file:
            file.writelines(
                "\n" * bool(file.tell()) + section(blind.view(each)) for each in (*missed, result)
            )
    except OSError as error:
        return replace(
            result,
            notices=(*result.notices, f"The log {log} could not be written: {error.strerror}."),
        )
    return result
