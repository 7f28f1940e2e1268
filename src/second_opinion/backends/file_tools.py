"""The tools with which an HTTP seat reads the project. They reach nothing but `Files`."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec import Struct

from second_opinion.backends.wire import ToolCall, ToolResult
from second_opinion.errors import InputError
from second_opinion.model.call import Call, CallError, Files

_LINE_LIMIT = 2000  # characters
_ARGUMENT_LIMIT = 1000  # characters
_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}


def _tool(name: str, description: str, **properties: object) -> dict[str, Any]:
    return {
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": properties},
    }


# These go out with every request, so they are as short as a model can still use.
TOOLS = (
    _tool("read_file", "Read lines", path=_TEXT, start_line=_NUMBER, end_line=_NUMBER),
    _tool("search", "Regex in files", pattern=_TEXT, path=_TEXT),
    _tool("list_files", "List a folder", path=_TEXT),
)


class _Arguments(Struct, frozen=True):
    path: str = ""
    pattern: str = ""
    start_line: int = 1
    end_line: int = 0


class _Mistake(Exception):
    """The model is told, and may try again."""


def run_tool(tool: ToolCall, files: Files, call: Call, room: int) -> ToolResult:
    """Carry out one tool call, with a result of about `room` bytes at most."""
    try:
        arguments = _arguments(tool.arguments)
        path = posixpath.normpath(arguments.path).removeprefix("/") or "."
        if tool.name == "read_file":
            lines = _read(files, path, arguments)
            call.activity(f"reading {path}" if path.isprintable() else "reading")
            return ToolResult(tool, _fit(lines, room, "Go on with start_line."), path)
        if tool.name == "search":
            from second_opinion.backends.search import search

            if not arguments.pattern:
                raise _Mistake("give a pattern")
            call.activity("searching")
            found = search(files, _paths_under(files, path), arguments.pattern, call.cancel)
            return ToolResult(
                tool, _fit(found, room, "Narrow the pattern or the path.") or "No matches."
            )
        if tool.name == "list_files":
            call.activity("searching")
            return ToolResult(
                tool, _fit(_listing(files, path, room), room, "Name a folder in path.")
            )
        raise _Mistake("the tools are read_file, search and list_files")
    except _Mistake as mistake:
        return ToolResult(tool, f"Error: {mistake}.")
    except InputError as error:  # the project is too large to list
        raise CallError("setup", str(error), fix="Add --no-repo.") from error


def _arguments(given: object) -> _Arguments:
    try:
        value = json.loads(given or "{}") if isinstance(given, str) else given
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if item is not None}
        arguments = msgspec.convert(value or {}, _Arguments, strict=False)
        # This also refuses half a surrogate pair.
        size = len((arguments.path + arguments.pattern).encode())
    except (ValueError, RecursionError) as error:
        raise _Mistake(f"the arguments are not valid: {error}") from error
    if size > _ARGUMENT_LIMIT:
        raise _Mistake(f"the path and the pattern may take {_ARGUMENT_LIMIT} bytes together")
    return arguments


def _read(files: Files, path: str, arguments: _Arguments) -> Iterable[str]:
    text = files.read(path) if path in _paths(files) else None
    if text is None:
        raise _Mistake("that path is missing, withheld or not text. list_files shows the paths")
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    first = max(arguments.start_line, 1)
    if first > len(lines):
        raise _Mistake(f"the file ends at line {len(lines)}")
    last = min(arguments.end_line, len(lines)) if arguments.end_line >= first else len(lines)
    return (f"{number}\t{lines[number - 1]}" for number in range(first, last + 1))


def _paths(files: Files) -> list[str]:
    """Return the paths as a model would spell them, whatever the locale made of their bytes."""
    return [
        path.encode(errors="surrogateescape").decode(errors="replace") for path in files.paths()
    ]


def _paths_under(files: Files, path: str) -> list[str]:
    """Return the paths that a folder, a file's name or a glob stands for."""
    paths = _paths(files)
    if path == ".":
        return paths
    found = [each for each in paths if each == path or each.startswith(f"{path}/")]
    if not found:
        glob = path.replace("**/", "*")
        found = [each for each in paths if fnmatchcase(each, glob)]
    if not found:
        raise _Mistake("no file is under that path")
    return found


def _listing(files: Files, path: str, room: int) -> list[str]:
    """List every file under `path` or, if they are too many, its own files and folders."""
    paths = _paths_under(files, path)
    if sum(len(each) + 1 for each in paths) <= room:
        return paths or ["No files."]
    depth = 0 if path == "." else path.count("/") + 1
    entries: dict[str, None] = {}
    for each in paths:
        entry = "/".join(each.split("/")[: depth + 1])
        entries[entry if entry == each else f"{entry}/"] = None
    return list(entries)


def _fit(lines: Iterable[str], room: int, advice: str) -> str:
    """Join as many lines as fit. Each cut is marked, so that the model takes nothing for absent."""
    return "\n".join(_fitting(lines, room, advice))


def _fitting(lines: Iterable[str], room: int, advice: str) -> Iterator[str]:
    for line in lines:
        if len(line) > _LINE_LIMIT:
            line = f"{line[:_LINE_LIMIT]} [line cut]"
        data = line.encode(errors="replace")
        room -= len(data) + 1
        if room < 0:
            yield f"[There is more. {advice}]"
            return
        yield data.decode()
