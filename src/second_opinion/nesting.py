"""Keeps a panelist from convening a panel of its own."""

import os

from second_opinion.errors import NestedError
from second_opinion.model.call import DEPTH_VARIABLE


def refuse_if_nested() -> None:
    if DEPTH_VARIABLE in os.environ:
        raise NestedError(
            f"refusing to run inside a panelist ({DEPTH_VARIABLE} is set). Answer the request yourself instead."
        )
