"""What a script may use. The kernel limits each process; the totals are sampled."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from second_opinion import process

_MB = 1024 * 1024
_THREADS_PER_PROCESS = 8
_HELD = rb"\nRss(?:Anon|Shmem):\s*(\d+)"  # leaves out mapped files, which the kernel can drop


class ScriptLimits(Struct, frozen=True, kw_only=True):
    memory_bytes: int = 4096 * _MB
    processes: int = 512
    file_bytes: int = 512 * _MB
    tmp_bytes: int = 512 * _MB
    output_bytes: int = _MB

    def commands(self) -> str:
        """Return shell commands that apply the kernel's limits.

        One fails only where a stricter limit is in force.
        """
        lines = ["ulimit -c 0", f"ulimit -f {self.file_bytes // 512}"]
        if sys.platform == "linux":
            # Data, not address space: Node, Go and Java reserve far more than they use.
            lines.append(f"ulimit -d {self.memory_bytes // 1024}")
            tasks = self.processes * _THREADS_PER_PROCESS
            lines.append(f"ulimit -u {tasks} || ulimit -p {tasks}")  # bash's spelling, then dash's
        return f"{{ {'; '.join(lines)}; }} 2>/dev/null"

    def passed_by(self, leader: int) -> Literal["memory", "processes"] | None:
        """Name the total that a process tree is over, if any.

        The kernel does not add up memory, nor count root's processes.
        """
        members = process.descendants(leader)
        if len(members) > self.processes:
            return "processes"
        kilobytes = 0
        for pid in members:
            with suppress(OSError):  # it has just ended
                kilobytes += sum(
                    map(int, re.findall(_HELD, Path(f"/proc/{pid}/status").read_bytes()))
                )
        return "memory" if kilobytes * 1024 > self.memory_bytes else None
