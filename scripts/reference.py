"""Writes the pages that are generated from the code. `make docs` runs it, and a test checks them for drift."""

import json
from pathlib import Path

import msgspec

from second_opinion.model.review import ReviewResult

DOCS = Path(__file__).parents[1] / "docs"


def review_schema():
    _, definitions = msgspec.json.schema_components([ReviewResult])
    root = definitions.pop("ReviewResult")
    del root["properties"]["change"], definitions["TargetFile"], definitions["Hunk"]
    root["required"] = list(root["properties"])
    root["properties"]["schema"] = {"const": 1}
    root["description"] = "What `so review`, `so recheck` and `so cross` print with --format json."
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
    return json.dumps(schema, indent=2) + "\n"


PAGES = {"review.schema.json": review_schema}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
