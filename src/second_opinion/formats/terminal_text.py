"""Lays out Markdown as styled lines. Text reaches rich only as `Text`, so none of it can act as markup."""

import re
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

from second_opinion.formats.labels import tone, verdict_in
from second_opinion.formats.prose import REPORT
from second_opinion.text.escaping import one_line, printable

# Only the terminal's own named colours, which its owner has chosen to suit the background.
TONES = {"good": "green", "bad": "red", "doubt": "yellow", "": ""}
CODE = "cyan"
FAINT = "dim"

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
    """`lines` are laid out only as they are read here, so they can allow for having no colour."""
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
    """With a blank line between those that have any lines."""
    for index, group in enumerate(filter(None, map(list, groups))):
        yield from [Text()] * bool(index) + group


def ruled(title: Text, width: int) -> Lines:
    *above, last = wrap(Text.assemble(title, style="bold"), width)
    rule = f" {'─' * (width - last.cell_len - 1)}" if title else "─" * width
    yield from (*above, Text.assemble(last, (rule, FAINT)))


def badge(verdict: str) -> Text:
    return Text(
        f" {verdict} " if _COLOUR.get() else f"{verdict}:", f"bold reverse {TONES[tone(verdict)]}"
    )


def inline(markdown: str, parser: MarkdownIt = REPORT, style: str = "") -> Text:
    return Text.assemble(
        _spans(parser.parseInline(one_line(markdown))[0].children or []), style=style
    )


def blocks(markdown: str, width: int, parser: MarkdownIt = REPORT) -> Lines:
    nodes = SyntaxTreeNode(parser.parse(printable(markdown))).children
    # A heading draws a rule of its own.
    kept = (
        node
        for node in nodes
        if not (node.type == "hr" and node.next_sibling and node.next_sibling.tag[:1] == "h")
    )
    return spaced(_block(node, width) for node in kept)


def _block(node: SyntaxTreeNode, width: int) -> Lines:
    match node.type:
        case "heading":
            yield from _heading(node, width)
        case "paragraph":
            yield from wrap(_paragraph(node), width)
        case "fence" | "code_block":
            for line in node.content.rstrip("\n").split("\n"):
                style = (
                    {"+": "green", "-": "red"}.get(line[:1], "") if node.info == "diff" else CODE
                )
                yield from hanging("  ", Text(line, style), width)
        case "blockquote":
            bar = Text("│ ", FAINT)
            yield from prefixed(
                spaced(_block(child, width - 2) for child in node.children), bar, bar
            )
        case "bullet_list" | "ordered_list":
            for item in node.children:
                mark = Text("• " if node.type == "bullet_list" else f"{item.info}. ", FAINT)
                lines = [
                    line for child in item.children for line in _block(child, width - len(mark))
                ]
                yield from prefixed(lines or [Text()], mark)
        case "table":
            yield from table(
                [
                    [_words(cell) for cell in row.children]
                    for part in node.children
                    for row in part.children
                ],
                width,
            )
        case "hr":
            yield from ruled(Text(), width)


def _paragraph(node: SyntaxTreeNode) -> Text:
    text = _words(node)
    role = node.attrs.get("class")
    if role == "byline":
        return byline(text.plain)
    if role == "next":
        text.stylize("bold", 0, len("Next:"))
    return text


def byline(plain: str) -> Text:
    """Faint, and broken only between its parts."""
    first, *rest = plain.replace("`", "").split(" · ")
    return Text(" ".join([first, *(unbroken(f"· {part}") for part in rest)]), FAINT)


def _heading(node: SyntaxTreeNode, width: int) -> Lines:
    """Only our own headings get a rule or a colour. A seat's are inside a quote, and are merely bold."""
    title = _words(node)
    if node.level or node.tag > "h3":
        return wrap(Text.assemble(title, style="bold"), width)
    if aside := re.search(r" \([^()]*\)$", title.plain):
        title.stylize(f"not bold {FAINT}", aside.start())
    if verdict := verdict_in(title.plain):
        title.stylize(TONES[tone(verdict[0])], *verdict.span())
    return (
        ruled(title, width) if node.tag < "h3" else wrap(Text.assemble(title, style="bold"), width)
    )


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
    return _spans(
        [token for child in node.children if child.token for token in child.token.children or []]
    )


def _spans(tokens: Iterable[Token]) -> Text:
    text, styles = Text(), []
    for token in tokens:
        if token.nesting > 0:
            styles.append(_EMPHASIS[token.tag])
        elif token.nesting < 0:
            styles.pop()
        elif token.type.endswith("break"):
            text.append("\n")
        elif token.type == "code_inline":
            text.append(
                unbroken(token.content if _COLOUR.get() else f"`{token.content}`"),
                " ".join([*styles, CODE]),
            )
        else:
            colour = TONES[tone(token.content)] if "bold" in styles else ""
            text.append(token.content, " ".join([*styles, colour]).strip())
    return text
