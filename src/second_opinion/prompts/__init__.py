"""What seats are told. The wording is in text/; the modules put it together with the quoted material."""

import json
import os
from functools import cache
from pathlib import Path
from string import Template


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "text" / f"{name}.md").read_text(encoding="utf-8").strip())


def wording(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part.strip())


class Quoter:
    """Wraps material, unchanged, in tags that it cannot close: their suffix was drawn after it was written."""

    def __init__(self) -> None:
        self.nonce = os.urandom(6).hex()

    def __call__(self, tag: str, text: str, /, **attributes: str) -> str:
        name = f"{tag}-{self.nonce}"
        shown = "".join(f" {key}={json.dumps(value, ensure_ascii=False)}" for key, value in attributes.items() if value)
        body = text.removesuffix("\n")
        return f"<{name}{shown}>\n{body}\n</{name}>"
