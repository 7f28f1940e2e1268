"""What the prompts of every protocol share: templates, and quoting that text cannot escape."""

import json
import os
from functools import cache
from pathlib import Path
from string import Template


class Wording:
    """Fills in the templates in the `wording` folder beside a module, or else the shared ones."""

    def __init__(self, module_file: str) -> None:
        self._folder = Path(module_file).with_name("wording")

    def __call__(self, name: str, /, **values: object) -> str:
        return _template(self._folder, name).substitute(values)


wording = Wording(__file__)


@cache
def _template(folder: Path, name: str) -> Template:
    file = folder / f"{name}.md"
    if not file.exists():
        file = Path(__file__).with_name("wording") / file.name
    return Template(file.read_text(encoding="utf-8").strip())


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part.strip())


class Quoter:
    """Wraps material, unchanged, in tags that it cannot close: their suffix was drawn after it was written."""

    def __init__(self) -> None:
        self.nonce = os.urandom(6).hex()

    def __call__(self, tag: str, text: str, /, **attributes: str) -> str:
        name = f"{tag}-{self.nonce}"
        shown = "".join(
            f" {key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in attributes.items()
            if value
        )
        body = text.removesuffix("\n")
        return f"<{name}{shown}>\n{body}\n</{name}>"
