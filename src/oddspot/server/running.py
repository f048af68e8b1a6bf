"""Listens on a port, and runs the app until a signal stops it."""

import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from oddspot.errors import UsageError

SECONDS_FOR_OPEN_REQUESTS = 5


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket that is bound, and its address for a browser. Port 0 takes any free one."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # Accepted sockets inherit this. Without it each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"


class Server(uvicorn.Server):
    """Calls `on_stop` after the last request. Code after `run` would be too late, as SIGTERM ends the process."""

    def __init__(self, app: FastAPI, on_stop: Callable[[], None] = lambda: None) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_level="warning",
                access_log=False,  # It would hold the token.
                ws="none",
                timeout_graceful_shutdown=SECONDS_FOR_OPEN_REQUESTS,
            )
        )
        self._stopping, self._on_stop = app.state.stopping, on_stop

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Drops the uploads that are still arriving, and lets the other requests finish."""
        self._stopping.set()
        await super().shutdown(sockets)
        self._on_stop()
