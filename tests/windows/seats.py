"""A `command` seat with file access. It notes what it can read, and objects if app.py holds the planted bug."""

import json
import os
import re
import sys
from pathlib import Path


class Readers:
    """A panel of two such seats."""

    def __init__(self, so, notes):
        self.notes = notes
        notes.mkdir()
        backend = {"type": "command", "command": sys.executable, "args": [__file__, str(notes)]}
        seats = [{"backend": "reader", "model": name, "family": name} for name in ("one", "two")]
        so.configure({"backends": {"reader": backend}, "profiles": {"panel": {"panelists": seats}}})

    def seen(self):
        """The prompt and the files of the first seat's latest call."""
        return json.loads((self.notes / "one").read_bytes())


def _files():
    root = Path("\\\\?\\" + os.getcwd()) if sys.platform == "win32" else Path.cwd()
    return {
        path.relative_to(root).as_posix(): path.read_bytes().decode()
        for path in root.rglob("*")
        if path.is_file()
    }


def _reply(prompt, files):
    from support import reviews

    has_bug = reviews.BUG in files["app.py"]
    if prompt.rfind('"rulings"') > prompt.rfind('"reviewed"'):
        return reviews.rulings(
            reviews.ruling("confirm") if has_bug else reviews.ruling("fixed", quote=reviews.SAFE)
        )
    findings = [reviews.finding()] if has_bug else []
    return reviews.review(*findings, reviewed=re.findall(r'<file-\w+ path="([^"]+)"', prompt))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    seen = {"prompt": sys.stdin.buffer.read().decode(), "files": _files()}
    Path(sys.argv[1], os.environ["SO_MODEL"]).write_text(json.dumps(seen))
    print(json.dumps(_reply(**seen)))
