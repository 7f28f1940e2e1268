"""The process around the `so` command. Start-up and shut-down are most of its own time, so both are kept short."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        from second_opinion import cli

        cli.main()
    except SystemExit as leaving:
        code = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except KeyboardInterrupt:
        code = 130
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    finally:
        os._exit(code)  # every file is closed and every child ended; only taking the modules apart is left


if __name__ == "__main__":
    main()
