"""The process around the `so` command. Start-up and shut-down are most of its own time, so both are kept short."""

import gc
import os
import sys


def _restart_in_utf8() -> None:
    """Start Python again in UTF-8 mode.

    Git's file names and models' text are UTF-8 in any locale, and Python's encoding is fixed when
    it starts.
    """
    os.execv(
        sys.executable,
        [os.fsencode(sys.executable), b"-X", b"utf8", *map(_as_utf8, sys.orig_argv[1:])],
    )


def _as_utf8(argument: str) -> bytes:
    """Convert words that were typed in the locale's encoding; leave UTF-8 and the names of files as they are."""
    given = os.fsencode(argument)
    if given.decode(errors="ignore").encode() == given or os.path.lexists(given):
        return given
    return argument.encode(errors="surrogateescape")


def main() -> None:
    is_utf8 = sys.getfilesystemencoding() == "utf-8" or "utf8" in sys._xoptions
    # Windows has Unicode names in any locale, and its `execv` would give the caller exit code 0 at once.
    if not is_utf8 and sys.platform != "win32":
        _restart_in_utf8()
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        # As `so mcp install` registers it. Then only the worker has to load the commands.
        if sys.argv[1:] == ["mcp"] or sys.argv[1:-1] == ["mcp", "--wait"]:
            from second_opinion import worker

            worker.hand_over()
        from second_opinion import cli

        cli.main()
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except KeyboardInterrupt:
        code = 130
    except RuntimeError as error:
        from second_opinion.errors import Interrupted

        # Python 3.11 wraps an interrupt that comes while an import is making a class.
        if not isinstance(error.__cause__, KeyboardInterrupt | Interrupted):
            raise
        code = 130
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    finally:
        # Every file is closed and every child ended; only taking the modules apart is left.
        os._exit(code)


if __name__ == "__main__":
    main()
