"""`so audit --prove`: a seat's test of the code, run in the sandbox."""

import shlex
from typing import TYPE_CHECKING

from second_opinion.model.target import Target
from second_opinion.protocols.audit.result import ScriptTest

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts


def run_script_test(script: str, scripts: "Scripts", target: Target) -> ScriptTest:
    """`exit 0` would be the seat's own word again, so a pass counts only if emptying the target makes it fail."""
    run = scripts.run(script)
    if not run or not run.passed:
        summary = f"The script {run.outcome}." if run else "The script could not be run."
        return ScriptTest(
            script=script, outcome="failed", summary=summary, output=run.output if run else ""
        )
    paths = (shlex.quote(f"./{file.path}") for file in target.files)
    control = scripts.run("".join(f"[ ! -f {path} ] || true > {path}\n" for path in paths) + script)
    if control and not control.passed and not control.stopped:
        summary = "The script passes, and fails once the files under audit are emptied."
        return ScriptTest(script=script, outcome="passed", summary=summary, output=run.output)
    summary = "The script passes, but emptying the files under audit did not make it fail, so it shows nothing."
    return ScriptTest(script=script, outcome="vacuous", summary=summary, output=run.output)
