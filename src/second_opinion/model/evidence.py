"""Evidence that is not a model's word: sources that the user supplies, and commands that `so` ran."""

from typing import Literal

from msgspec import Struct

Tag = Literal["primary", "secondary", "unverified"]


class Source(Struct, frozen=True):
    name: str
    tag: Tag
    text: str


class CommandRun(Struct, frozen=True, kw_only=True):
    """The user's own command, from `--run`."""

    command: str
    tree: str  # what it ran on, in words
    exit_code: int
    stopped: str = ""  # why it was ended, if it was
    output: str  # the end of it, masked

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.stopped


class ScriptRun(Struct, frozen=True, kw_only=True):
    tree: Literal["reviewed", "base", "patched"]
    exit_code: int
    stopped: str = ""  # the limit at which it was ended: time, output, memory or processes
    output: str

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.stopped

    @property
    def outcome(self) -> str:
        return (
            f"was stopped at the limit on {self.stopped}"
            if self.stopped
            else f"exited {self.exit_code}"
        )


class Reproduction(Struct, frozen=True, kw_only=True):
    """A seat's script, and what it did in the sandbox."""

    by: str
    script: str
    patch: str
    runs: tuple[ScriptRun, ...]
    reproduced: bool
    summary: str

    @property
    def patch_works(self) -> bool:
        """Say whether the script failed on the reviewed code, and passed with the patch."""
        return self.reproduced and any(run.tree == "patched" and run.passed for run in self.runs)


OUTPUT = "(output of --run)"  # the file that a seat names to quote the command's output
