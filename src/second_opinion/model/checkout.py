"""Where a round was made."""

from msgspec import Struct


class Checkout(Struct, frozen=True):
    branch: str  # empty on a detached HEAD
    commit: str  # empty before the first commit

    @property
    def name(self) -> str:
        return f"branch {self.branch}" if self.branch else f"a detached HEAD at {self.commit[:7]}"
