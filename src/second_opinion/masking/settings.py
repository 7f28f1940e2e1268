"""Reads a value in a settings file, where `;`, `&`, a bracket or a quote is data and starts no command."""

import re

from second_opinion.masking.spans import MARGIN, regex

_SYNTAXES = {
    **dict.fromkeys(("ini", "cnf", "properties"), "ini"),
    **dict.fromkeys(("conf", "cfg"), "conf"),
    **dict.fromkeys(("json", "jsonc", "json5", "toml"), "typed"),
    **dict.fromkeys(("yml", "yaml"), "yaml"),
}
_SIGN = r"[ \t]{0,40}+[=:][ \t]{0,40}+"
_LINE_END = r"(?=[ \t]+[#;]|[ \t]*\r?(?:\n|$))"
_BARE = rf"""(?P<value>[^\s"'\[{{]\S{{0,4000}}+)(?<![,;\\]){_LINE_END}"""
_IN_DOUBLE_QUOTES = r'(?P<value>(?:[^\s"\\]|\\\S){1,4000}+)"'
_IN_SINGLE_QUOTES = r"(?P<value>[^\s']{1,4000}+)'"
_NUMBER = rf"""["']?{_SIGN}(?P<value>\d{{4,40}}+)(?=[ \t]*[,}}]|{_LINE_END})"""
# Without one of these, the rules for any text already take the whole value, or know it for a name.
_TELLING = r"""\d+$|.*[;|&<>(),\[\]{}"'\\]"""
_RUNS_A_FILE = r"[;|&][.~]{0,2}/"
_RUNS_A_PROGRAM = r"[;|&][a-z]+$"
_LIST_REACH = 8000


def syntax_of(path: str) -> str:
    """Name the kind of settings file that a path is, or return ""."""
    return _SYNTAXES.get(path.rpartition(".")[2].lower(), "")


def setting_value(text: str, at: int, before: str, syntax: str) -> re.Match[str] | None:
    """Match the whole value of a setting whose name ends at `at`. `before` is the rest of its line."""
    start = regex(rf"""{MARGIN}(?:[#;]+ ?)?(["']?)""").fullmatch(before)
    if not start:
        return None
    quote = start[1]
    ending = rf"(?=,|{_LINE_END})"
    forms = [
        f'{quote}{_SIGN}"{_IN_DOUBLE_QUOTES}{ending}',
        f"{quote}{_SIGN}'{_IN_SINGLE_QUOTES}{ending}",
    ]
    if syntax in ("ini", "conf") and not quote:
        forms.append(_SIGN + _BARE)
    if syntax == "yaml" and _lists_variables(text, at):
        values = {"": _BARE, '"': _IN_DOUBLE_QUOTES, "'": _IN_SINGLE_QUOTES}
        forms.append(f"={values[quote]}")
    for form in forms:
        found = regex(form).match(text, at)
        if found and regex(_TELLING).match(found["value"]) and not _is_command(found, syntax):
            return found
    if syntax == "conf" and regex(MARGIN).fullmatch(before):  # `name value`, with no sign
        return regex(rf' "{_IN_DOUBLE_QUOTES}').match(text, at) or regex(
            rf" (?![=:]){_BARE}"
        ).match(text, at)
    return None


def bare_number(text: str, at: int) -> re.Match[str] | None:
    """Match a number that is given to the name which ends at `at`, in JSON or TOML."""
    return regex(_NUMBER).match(text, at)


def _is_command(found: re.Match[str], syntax: str) -> bool:
    """Say whether a value may hold a command, since a shell can read any file, and often a `.conf`."""
    if regex(_RUNS_A_FILE).search(found["value"]):
        return True
    suits_a_shell = syntax == "conf" and found[0] == "=" + found["value"]
    return suits_a_shell and bool(regex(_RUNS_A_PROGRAM).search(found["value"]))


def _lists_variables(text: str, at: int) -> bool:
    """Say whether this line is in a YAML list of variables, and not in a script."""
    for line in reversed(text[max(at - _LIST_REACH, 0) : at].split("\n")):
        if not regex(r"""[ +-]?\s*(?:- +["']?[\w.-]+(?:=.*)?["']?|#.*)?\s*""").fullmatch(line):
            return bool(regex(rf"{MARGIN}(?:environment|env):\s*(?:[&#].*)?").fullmatch(line))
    return False
