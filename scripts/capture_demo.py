"""Rewrites docs/demo.svg: runs `so demo` on an 80-column terminal, and draws its first review as it was printed."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.color import Color
from rich.console import Console
from rich.text import Text

COLUMNS = 80
CELL, ROW, MARGIN = 8.4, 19, 20
PAPER, INK = "#16181c", "#e3e6ea"
# A terminal's theme.
COLOURS = {1: "#ff8d85", 2: "#68c98a", 3: "#e6b455", 4: "#82b4f5", 6: "#72c7d1"}
FONT = "ui-monospace,'SF Mono','JetBrains Mono',Menlo,Consolas,'DejaVu Sans Mono',monospace"
TITLE = "A review from so demo, whose seats are scripted"


def capture() -> list[Text]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, COLUMNS))
    printed = b""
    with TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.environ["PATH"], "TERM": "xterm-256color"}
        demo = subprocess.Popen(
            [sys.executable, "-m", "second_opinion", "demo"], stdout=theirs, env=environment
        )
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(ours, 65536):
                printed += chunk
        if demo.wait():
            sys.exit("so demo failed")
    lines = [Text.from_ansi(line) for line in printed.decode().split("\r\n")]
    first, end = (
        next(n for n, line in enumerate(lines) if line.plain.startswith(cue))
        for cue in ("Review: ", "3. ")
    )
    return lines[first : end - 1]


def draw(row: int, line: Text) -> str:
    """Each stretch of text is pinned to its columns, so the picture holds in any monospaced font."""
    shapes, column, top = [], 0, MARGIN + row * ROW
    for part in line.render(Console()):
        style = part.style
        fill = COLOURS.get(((style and style.color) or Color.default()).number or 0, INK)
        faint = ' opacity=".55"' if style and style.dim else ""
        if style and style.reverse:
            shapes.append(box(column, top, len(part.text) * CELL, ROW, fill))
            fill = PAPER
        for run in re.finditer(r"─+|[│┃]|[^\s─│┃]+(?: [^\s─│┃]+)*", part.text):
            at, width = column + run.start(), len(run[0]) * CELL
            if run[0][0] == "─":
                shapes.append(box(at, top + ROW // 2, width, 1, fill, ' opacity=".25"'))
            elif run[0] in "│┃":
                shapes.append(box(at + 0.4, top, 1 if run[0] == "│" else 3, ROW, fill, faint))
            else:
                bold = ' font-weight="700"' if style and style.bold else ""
                where = f'x="{MARGIN + at * CELL:.1f}" y="{top + 14}" textLength="{width:.1f}"'
                shapes.append(f'<text {where} fill="{fill}"{bold}{faint}>{escape(run[0])}</text>')
        column += len(part.text)
    return "".join(shapes)


def box(column: float, top: int, width: float, height: int, fill: str, more: str = "") -> str:
    place = f'x="{MARGIN + column * CELL:.1f}" y="{top}"'
    return f'<rect {place} width="{width:.1f}" height="{height}" fill="{fill}"{more}/>'


if __name__ == "__main__":
    lines = capture()
    width, height = round(COLUMNS * CELL) + 2 * MARGIN, len(lines) * ROW + 2 * MARGIN
    picture = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"',
        f' font-family="{FONT}" font-size="14" style="font-variant-ligatures:none"><title>{TITLE}</title>',
        f'<rect width="100%" height="100%" rx="8" fill="{PAPER}"/>',
        *filter(None, (draw(row, line) for row, line in enumerate(lines))),
        "</svg>\n",
    ]
    (Path(__file__).parents[1] / "docs/demo.svg").write_text("\n".join(picture), encoding="utf-8")
