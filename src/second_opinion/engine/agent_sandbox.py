"""Notices when the agent that called `so` has confined it."""

import os
from collections.abc import Sequence

from second_opinion.backends import BUILT_IN
from second_opinion.errors import InputError
from second_opinion.model.seat import BackendConfig, Seat

LEAVE_SANDBOX = "If an agent's sandbox is the cause, ask the user to let `so` run outside it."


def require_network(configs: dict[str, BackendConfig], seats: Sequence[Seat] = ()) -> None:
    """Refuse at once if this process may not use the network at all. Nobody is contacted.

    A command or a plug-in among `seats` may need none, and gets its chance.
    """
    kinds = {configs.get(seat.backend, BackendConfig()).type or seat.backend for seat in seats}
    if not kinds <= set(BUILT_IN):
        return
    import socket

    try:
        socket.socket().close()
    except PermissionError as error:
        raise InputError(
            "`so` is in a sandbox that forbids the network, so no seat can be reached. "
            "Ask the user to let this command run outside the sandbox."
        ) from error


def network_notice() -> str:
    """Return what to tell a user whose seats failed, if Codex says that it has cut the network.

    The variable can outlive the restriction, so it is never a reason to refuse.
    """
    if os.environ.get("CODEX_SANDBOX_NETWORK_DISABLED"):
        return f"Codex's sandbox has switched the network off. {LEAVE_SANDBOX}"
    return ""
