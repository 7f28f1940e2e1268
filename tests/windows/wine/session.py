"""Usage: session.py TOOLS PROGRAM [ARGUMENT...]. Runs a Windows program, with git and a second drive.

It is the first process of new PID and network namespaces, so all of Wine ends with it.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from git_relay import GitRelay

SET_INTERFACE_FLAGS, UP_AND_RUNNING = 0x8914, 0x41


def main(tools, argv):
    fcntl.ioctl(socket.socket(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    disk = tools / "disk"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        drives = {"C": disk / "drive_c", "D": Path(scratch, "d"), "Z": Path("/")}
        drives["D"].mkdir()
        if is_installed := disk.exists():
            shutil.rmtree(drives["C"] / "t", ignore_errors=True)
            (disk / "dosdevices/d:").unlink(missing_ok=True)
            (disk / "dosdevices/d:").symlink_to(drives["D"])
        threading.Thread(target=GitRelay(drives).serve_forever, daemon=True).start()
        env = (
            os.environ
            | {
                "HOME": scratch,
                "WINEPREFIX": str(disk),
                "WINEDEBUG": "-all",
                "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",  # each would wait for a screen
                "WINEPATH": r"C:\git",
                "SO_TEST_OTHER_DRIVE": "D:\\",
            }
        )
        # Python under Wine cannot start on streams that are files, so it gets pipes.
        wine = subprocess.Popen(
            ["wine", *argv],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        wine.stdin.close()
        printer = threading.Thread(target=print_all, args=[wine.stdout], daemon=True)
        printer.start()
        wine.wait()
        subprocess.run(["wineserver", "--kill" if is_installed else "--wait"], env=env, check=False)
        printer.join(10)
        return wine.returncode


def print_all(pipe):
    while chunk := pipe.read1():
        os.write(1, chunk)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
