"""Runs a program on a real terminal, and returns what a person would see there."""

import ctypes
import os
import subprocess
import sys
from contextlib import suppress


def on_screen(argv):
    if sys.platform == "win32":
        viewer = [sys.executable, __file__, *argv]
        flags = subprocess.CREATE_NO_WINDOW  # a new console
        return subprocess.run(
            viewer, input=b"", stdout=subprocess.PIPE, creationflags=flags, check=True
        ).stdout.decode()
    near, far = os.openpty()
    shown = b""
    with (
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=far, stderr=subprocess.DEVNULL),
        open(near, "rb", 0),
    ):
        os.close(far)
        with suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(near, 65536):
                shown += chunk
    return shown.decode()


def _read_console(argv):
    import msvcrt

    kernel = ctypes.WinDLL("kernel32")
    assert kernel.SetConsoleOutputCP(437)
    with open(os.open("CONOUT$", os.O_RDWR), "wb", 0) as console:
        subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=console, stderr=subprocess.DEVNULL)
        handle, text = (
            ctypes.c_void_p(msvcrt.get_osfhandle(console.fileno())),
            ctypes.create_unicode_buffer(8000),
        )
        assert kernel.ReadConsoleOutputCharacterW(
            handle, text, len(text) - 1, 0, ctypes.byref(ctypes.c_ulong())
        )
    return text.value


if __name__ == "__main__":
    sys.stdout.buffer.write(_read_console(sys.argv[1:]).encode())
