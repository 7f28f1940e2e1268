"""Lays out Markdown as styled lines. Text reaches rich only as `Text`, so none of it can act as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from io import StringIO

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from second_opinion.text.escaping import one_line, printable
from second_opinion.text.view import VerdictWord, tone

# Only the terminal's own named colours, which its owner has chosen to suit the background.
TONES = {"good": "green", "bad": "red", "doubt": "yellow", "": ""}
CODE = "cyan"
FAINT = "dim"
DIFF_MARKS = {"+": "green", "-": "red"}

_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike"}
_NARROWEST = 12
_UNBROKEN = 48  # a command up to this long stays on one line, to be copied
_GLUE = "\ufdd0"  # a noncharacter that stands for a space until lines are wrapped
_COLOUR = ContextVar("colour", default=True)
_CONSOLE = Console(
    file=StringIO(), markup=False, emoji=False, highlight=False, legacy_windows=False
)

Lines = Iterator[Text]


def to_ansi(lines: Iterable[Text], *, colour: bool) -> str:
    """Join lines into the text to print.

    They are laid out only as they are read here, so they can allow for having no colour.
    """
    _COLOUR.set(colour)
    text = "".join(f"{_styled(line) if colour else line.plain}\n" for line in map(_trimmed, lines))
    return text.replace(_GLUE, " ")


def unbroken(text: str) -> str:
    return text.replace(" ", _GLUE) if len(text) <= _UNBROKEN else text


def _trimmed(line: Text) -> Text:
    line.rstrip()
    return line


def _styled(line: Text) -> str:
    parts = Text.assemble(line).render(_CONSOLE)  # `render` ignores a style that is not in a span
    return "".join(part.style.render(part.text) if part.style else part.text for part in parts)


def wrap(text: Text, width: int) -> Lines:
    yield from text.wrap(_CONSOLE, max(width, _NARROWEST), tab_size=4)


def prefixed(lines: Iterable[Text], first: Text | str, rest: Text | str | None = None) -> Lines:
    rest = " " * Text.assemble(first).cell_len if rest is None else rest
    for index, line in enumerate(lines):
        yield Text.assemble(rest if index else first, line)


def hanging(lead: Text | str, text: Text, width: int) -> Lines:
    return prefixed(wrap(text, width - Text.assemble(lead).cell_len), lead)


def spaced(groups: Iterable[Iterable[Text]]) -> Lines:
    """Put a blank line between the groups that have any lines."""
    for index, group in enumerate(filter(None, map(list, groups))):
        if index:
            yield Text()
        yield from group


def bullets(items: Iterable[Text], width: int) -> Lines:
    for item in items:
        yield from hanging(Text("• ", FAINT), item, width)


def behind_bar(lines: Iterable[Text]) -> Lines:
    bar = Text("│ ", FAINT)
    return prefixed(lines, bar, bar)


def code_lines(code: str, language: str, width: int) -> Lines:
    for line in code.split("\n"):
        style = DIFF_MARKS.get(line[:1], "") if language == "diff" else CODE
        yield from hanging("  ", Text(line, style), width)


def code_span(code: str) -> str:
    """Keep short code on one line, and mark it with backticks where there is no colour."""
    return unbroken(code if _COLOUR.get() else f"`{code}`")


def heading(title: Text, level: int, width: int) -> Lines:
    if level < 3:
        return ruled(title, width)
    return wrap(Text.assemble(title, style="bold"), width)


def ruled(title: Text, width: int) -> Lines:
    *above, last = wrap(Text.assemble(title, style="bold"), width)
    rule = f" {'─' * (width - last.cell_len - 1)}" if title else "─" * width
    yield from (*above, Text.assemble(last, (rule, FAINT)))


def badge(verdict: VerdictWord) -> Text:
    text = f" {verdict.text} " if _COLOUR.get() else f"{verdict.text}:"
    return Text(text, f"bold reverse {TONES[verdict.tone]}")


def inline(markdown: str, parser: MarkdownIt, style: str = "") -> Text:
    tokens = parser.parseInline(one_line(markdown))[0].children or []
    return Text.assemble(_spans(tokens), style=style)


def blocks(markdown: str, width: int, parser: MarkdownIt) -> Lines:
    nodes = SyntaxTreeNode(parser.parse(printable(markdown))).children
    return spaced(_block(node, width) for node in nodes)


def _block(node: SyntaxTreeNode, width: int) -> Lines:
    match node.type:
        case "heading":
            yield from heading(_words(node), int(node.tag[1]), width)
        case "paragraph":
            yield from wrap(_words(node), width)
        case "fence" | "code_block":
            yield from code_lines(node.content.rstrip("\n"), node.info, width)
        case "blockquote":
            yield from behind_bar(spaced(_block(child, width - 2) for child in node.children))
        case "bullet_list":
            for item in node.children:
                yield from _item(item, "• ", width)
        case "ordered_list":
            for item in node.children:
                yield from _item(item, f"{item.info}. ", width)
        case "table":
            rows = [row for part in node.children for row in part.children]
            yield from table([list(map(_words, row.children)) for row in rows], width)
        case "hr":
            yield from ruled(Text(), width)


def _item(item: SyntaxTreeNode, mark: str, width: int) -> Lines:
    lines = [line for child in item.children for line in _block(child, width - len(mark))]
    return prefixed(lines or [Text()], Text(mark, FAINT))


def table(rows: Sequence[Sequence[Text]], width: int) -> Lines:
    grid = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        border_style=FAINT,
        collapse_padding=True,
    )
    for title in rows[0]:
        grid.add_column(title, overflow="fold")
    for row in rows[1:]:
        grid.add_row(*(Text.assemble(cell, style=TONES[tone(cell.plain)]) for cell in row))
    for line in _CONSOLE.render_lines(
        grid, _CONSOLE.options.update_width(max(width, _NARROWEST)), pad=False
    ):
        yield Text.assemble(*((part.text, part.style or "") for part in line))


def _words(node: SyntaxTreeNode) -> Text:
    tokens: list[Token] = []
    for child in node.children:
        if child.token:
            tokens += child.token.children or []
    return _spans(tokens)


def _spans(tokens: Iterable[Token]) -> Text:
    text = Text()
    styles: list[str] = []
    for token in tokens:
        if token.nesting > 0:
            styles.append(_EMPHASIS[token.tag])
        elif token.nesting < 0:
            styles.pop()
        elif token.type.endswith("break"):
            text.append("\n")
        elif token.type == "code_inline":
            text.append(code_span(token.content), " ".join([*styles, CODE]))
        else:
            colour = TONES[tone(token.content)] if "bold" in styles else ""
            text.append(token.content, " ".join([*styles, colour]).strip())
    return text
