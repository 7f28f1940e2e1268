"""Decides whether a script reproduces a defect, by running it in the sandbox on throwaway copies."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from second_opinion import process
from second_opinion.engine.command import last_of
from second_opinion.errors import InputError, Interrupted
from second_opinion.model.evidence import Reproduction, ScriptRun
from second_opinion.model.finding import Proof
from second_opinion.model.target import Revision
from second_opinion.sandbox import Sandbox, SandboxError
from second_opinion.scratch import scratch_folder
from second_opinion.system.programs import safe_path
from second_opinion.target.files import decode
from second_opinion.target.tree import Tree

_KEPT_OUTPUT = 3000
_DIFF = ("diff", "--no-index", "--no-renames", "--no-prefix", "--no-ext-diff", "--no-textconv")
_TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|fixtures)/|(^|[/._-])(tests?|spec|conftest|proof|repro\w*)[._-][^/]*$",
    re.IGNORECASE,
)
# Where one file's last hunk runs straight into the next file's header.
_NEXT_FILE = re.compile(r"^([-+ \\].*\n)\n*(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)


class _Unproven(Exception):
    pass


@contextmanager
def open_scripts(
    tree: Tree, base: str, *, expose: Sequence[Path], timeout: float
) -> Iterator["Scripts"]:
    """Open a sandbox on a copy of the code, made at once so that the author can edit on.

    Raises SandboxError if nothing can be confined here.
    """
    sandbox = Sandbox.open(tree.project.root, expose=expose, cancel=tree.project.cancel)
    with scratch_folder() as folder:
        try:
            (folder / "reviewed").mkdir()
            tree.export(folder / "reviewed")
        except OSError as error:
            raise InputError(
                f"cannot copy the project: {error.strerror}. Point TMPDIR at a folder with room."
            ) from error
        yield Scripts(sandbox, tree, base, folder, timeout)


class Scripts:
    def __init__(
        self, sandbox: Sandbox, tree: Tree, base: str, folder: Path, timeout: float
    ) -> None:
        self.timeout = timeout
        self._sandbox = sandbox
        self._project = tree.project
        self._base = base
        self._folder = folder
        self._target = tree.target

    def reproduce(self, proof: Proof, by: str) -> Reproduction:
        """Try to reproduce a finding with a seat's script.

        Reproduced means that it fails on the reviewed code, and passes with its patch or on the
        base.
        """
        runs: list[ScriptRun] = []
        patch = ""
        objection = ""
        if proof.patch:
            try:
                patch = self._tidy(proof.patch)
            except (_Unproven, OSError) as why:
                objection = f" {why}"
        try:
            summary = self._judge(proof.script, patch, objection, runs)
            reproduced = True
        except _Unproven as why:
            summary = str(why)
            reproduced = False
        return Reproduction(
            by=by,
            script=proof.script,
            patch=patch,
            runs=tuple(runs),
            reproduced=reproduced,
            summary=summary,
        )

    def run(self, script: str) -> ScriptRun | None:
        """Run a script on the reviewed code. Return None if it could not be run."""
        try:
            return self._run(script, "reviewed")
        except _Unproven:
            return None

    def _judge(self, script: str, patch: str, objection: str, runs: list[ScriptRun]) -> str:
        runs.append(reviewed := self._run(script, "reviewed"))
        if reviewed.passed or reviewed.stopped:
            raise _Unproven(f"On the reviewed code the script {reviewed.outcome}.")
        if not (patch or objection or self._base):
            objection = " There is no base revision or patch to compare with."
        if patch:
            try:
                runs.append(self._run(script, "patched", patch))
                if runs[-1].passed:
                    return "The script fails on the reviewed code and passes with the patch."
            except _Unproven as why:
                objection = f" {why}"
        if self._base:
            runs.append(self._run(script, "base"))
            if runs[-1].passed:
                return f"The script fails on the reviewed code and passes on the base revision.{objection}"
        raise _Unproven(f"The script never passed, so its failure shows nothing.{objection}")

    def _run(
        self, script: str, tree: Literal["reviewed", "base", "patched"], patch: str = ""
    ) -> ScriptRun:
        cancel = self._project.cancel
        try:
            with scratch_folder() as folder:
                copy = shutil.copytree(
                    self._original("base" if tree == "base" else "reviewed"), folder / "copy"
                )
                if patch:
                    _apply(patch, copy)
                outcome = self._sandbox.run(script, copy, timeout=self.timeout, cancel=cancel)
        except (OSError, InputError, SandboxError, Interrupted) as error:
            raise _Unproven(f"The script could not be run: {error}") from error
        if cancel.reason:
            raise _Unproven("The script was interrupted.")
        output = last_of(outcome.output, _KEPT_OUTPUT)
        return ScriptRun(
            tree=tree, exit_code=outcome.code, stopped=outcome.stopped or "", output=output
        )

    def _original(self, name: str) -> Path:
        if not (self._folder / name).exists():
            draft = self._folder / os.urandom(4).hex()
            draft.mkdir()
            Tree(
                self._project, Revision(str(self._project.root), "commit", self._base), self._target
            ).export(draft)
            draft.rename(self._folder / name)
        return self._folder / name

    def _tidy(self, patch: str) -> str:
        """Rewrite a patch as git would, since models miscount lines and `git apply` is strict."""
        with scratch_folder() as folder:
            for side, copy in (("a", os.link), ("b", shutil.copy2)):
                shutil.copytree(self._folder / "reviewed", folder / side, copy_function=copy)
            # Without a `diff` line between files, --recount takes a header for lines of the hunk.
            separated = _NEXT_FILE.sub(r"\1diff -u\n", patch)
            _apply(separated, folder / "b", "--recount", "--ignore-whitespace")
            listed = _git(folder, *_DIFF, "--name-status", "-z", "a", "b").stdout
            touched = decode(listed).split("\0")[1::2]
            if tests := [path[2:] for path in touched if _TEST_PATH.search(path[2:])]:
                raise _Unproven(f"The patch does not count, because it touches {tests[0]}.")
            return _git(folder, *_DIFF, "a", "b").stdout.decode(errors="replace")


def _apply(patch: str, copy: Path, *options: str) -> None:
    """Apply a patch.

    `git apply` runs no code, and refuses paths that leave the folder.
    """
    done = _git(copy, "apply", *options, stdin=patch.rstrip("\n") + "\n")
    if not done.ok:
        raise _Unproven(f"The patch does not apply: {decode(done.stderr).strip()[:300]}")


def _git(folder: Path, *args: str, stdin: str = "") -> process.Finished:
    env = {"PATH": safe_path(), "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}
    return process.run(["git", *args], cwd=folder, env=env, stdin=stdin.encode(), timeout=60)
