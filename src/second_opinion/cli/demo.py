"""`so demo`"""

from pathlib import Path

import click

from second_opinion.cli import flags
from second_opinion.cli.output import Output
from second_opinion.cli.signals import Interrupts
from second_opinion.cli.streams import warn, write
from second_opinion.errors import Exit
from second_opinion.setup import demo_script as script
from second_opinion.setup.demo import demo

_BEFORE_REVIEW = f"""\
# Demo: scripted seats, real pipeline

No model is called, and nothing leaves this computer. Three scripts recite fixed replies.
The quote check, the merge and the verdict are what a real review runs.

## 1. A change with a bug

```python
{script.ADDED}```

## 2. so review

Both seats raise F1. Only one raises F2, so the chair verifies it.
One seat also invents a finding, which is dropped: its code does not exist.
"""
_BEFORE_RECHECK = f"""\
## 3. A fix, then so recheck

```diff
{script.FIX}
```
"""
_AFTER = """\
## Now with real models

The demo has left nothing behind. In a repository of your own:

```sh
so init
so review
```
"""
_EXAMPLES = """\b
Examples:
  so demo
  so demo -o demo.html
"""


@click.command("demo", epilog=_EXAMPLES)
@flags.output
def command(format: str | None, outputs: tuple[Path, ...], reveal: bool) -> int:
    """Review a small bug, fix it and recheck it. The seats are scripted: no account or network is needed."""
    output = Output(format, outputs)
    rounds = demo(Interrupts().cancel)
    if format not in (None, "md"):
        warn("the demo's seats are scripted. For a real review, run `so init`, then `so review`.")
        return Exit.OK if output.show(rounds) else Exit.ERROR
    screen = Output(format, ())
    for narration, result in zip((_BEFORE_REVIEW, _BEFORE_RECHECK), rounds, strict=True):
        screen.show_markdown(narration)
        write("\n")
        screen.show([result])
        write("\n")
    screen.show_markdown(_AFTER)
    return Exit.OK if output.save(rounds) else Exit.ERROR
