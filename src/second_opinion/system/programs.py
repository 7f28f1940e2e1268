"""Finding a program, never in the current folder, and giving it arguments that stay text."""

import errno
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_STARTABLE = (".com", ".exe", ".bat", ".cmd")
_BATCH = (".bat", ".cmd")
# The line of npm's shim that starts the package's program: a script for node, or a native one.
_NPM_LAUNCH = r'(?m)(?:^|& (?P<node>"%_prog%")) *"%dp0%\\(?P<target>[^"%]+)" +%\*\s*\Z'
_NPM_VARIABLES = {"dp0", "_prog", "PATHEXT"}


def safe_path(env: Mapping[str, str] | None = None) -> str:
    """Return PATH without its relative entries, which would find a program that the reviewed repository ships.

    An empty PATH means the current folder too, so there is always an entry.
    """
    entries = (os.environ if env is None else env).get("PATH", "").split(os.pathsep)
    default = os.defpath
    if sys.platform == "win32":
        from second_opinion.system import windows

        entries = [entry.strip('"') for entry in entries]
        # Python's own default names C:\bin, which any user can create.
        default = windows.system_folder()
    return os.pathsep.join(filter(_is_absolute, entries)) or default


def _is_absolute(path: str) -> bool:
    if sys.platform == "win32":
        return Path(
            path
        ).is_absolute()  # `isabs` accepts \tools, which depends on the current drive
    return os.path.isabs(path)


def find_program(command: str, env: Mapping[str, str] | None = None) -> str | None:
    """Return the absolute path of a program that is given by absolute path or by bare name."""
    if _is_absolute(command):
        places = [command]
    elif os.path.dirname(command):
        return None
    else:
        places = [os.path.join(folder, command) for folder in safe_path(env).split(os.pathsep)]
    if sys.platform == "win32" and not command.lower().endswith(_STARTABLE):
        places = [place + suffix for place in places for suffix in _STARTABLE]
    return next(
        (place for place in places if os.path.isfile(place) and os.access(place, os.X_OK)), None
    )


def environment(env: Mapping[str, str] | None) -> Mapping[str, str] | None:
    """Return `env` with what a program on this system cannot do without."""
    if sys.platform == "win32" and env is not None:
        from second_opinion.system import windows

        needed = {
            "SYSTEMROOT": os.path.dirname(
                windows.system_folder()
            ),  # for sockets and random numbers
            "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1",  # so that it, too, starts nothing from its current folder
        }
        return needed | {name.upper(): value for name, value in env.items()}
    return env


def command_line(argv: Sequence[str | Path], env: Mapping[str, str] | None) -> list[str] | str:
    """Return what `Popen` needs to start `argv`. Raises OSError if it is not found, or cannot take its arguments."""
    name, *args = map(str, argv)
    program = find_program(name, env)
    if not program:
        code = errno.EACCES if _is_absolute(name) and os.path.exists(name) else errno.ENOENT
        raise OSError(code, os.strerror(code), name)
    if sys.platform == "win32" and program.lower().endswith(_BATCH):
        if launch := _npm_launch(Path(program)):
            return command_line([*launch, *args], env)
        return _for_cmd(" ".join(map(_batch_word, (program, *args))))
    return [program, *args]


def shell_line(command: str, env: Mapping[str, str] | None) -> list[str] | str:
    """Return what `Popen` needs to run the user's own command: with `sh`, or on a Windows without it, with cmd."""
    if sys.platform == "win32" and not find_program("sh", env):
        return _for_cmd(command)
    return command_line(["sh", "-c", command], env)


def python_line(*args: str) -> str:
    """Return a line for a shell that starts this Python.

    On Windows, slashes let a path with no space go unquoted, as Git Bash, PowerShell and cmd all accept.
    """
    return shlex.join([Path(sys.executable).as_posix(), *args])


def _npm_launch(shim: Path) -> list[str] | None:
    """Return what an npm shim would start, if it does nothing else. Going round cmd lets any argument through."""
    text = shim.read_text(encoding="utf-8", errors="replace")
    launch = re.search(_NPM_LAUNCH, text)
    if not launch or set(re.findall(r'(?i)\bSET "?(\w+)=', text)) - _NPM_VARIABLES:
        return None
    target = os.path.normpath(shim.parent / launch["target"])
    if not launch["node"]:
        return [target] if target.lower().endswith(".exe") else None
    if 'SET "_prog=node"' not in text:
        return None
    beside = shim.with_name("node.exe")
    return [str(beside) if beside.exists() else "node", target]


def _batch_word(word: str) -> str:
    """Quote a word so that cmd takes none of it for syntax. No quoting hides a percent sign or a line break."""
    if re.search(r"[%\r\n]", word):
        raise OSError(
            errno.EINVAL,
            "a .cmd or .bat file cannot safely take % or a line break in its path or arguments. "
            "Name the program that it starts instead",
        )
    if re.fullmatch(r"[\w./:\\@+-]+", word):
        return word
    # A doubled quote leaves cmd inside the quoted text, and is one quote to the program behind the batch file.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


if sys.platform == "win32":

    def _for_cmd(line: str) -> str:
        from second_opinion.system import windows

        return f'"{windows.system_folder()}\\cmd.exe" /d /v:off /s /c "{line}"'
