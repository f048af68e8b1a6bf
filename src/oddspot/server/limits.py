"""How much the server takes on at once."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass(frozen=True)
class Limits:
    """Those on the review count for each model."""

    upload_bytes: int = 2**30
    all_uploads_bytes: int = 8 * 2**30
    # An upload that sends nothing for this long is dropped.
    silent_seconds: int = 30
    # Requests that have arrived whole, and have no answer yet.
    queue: int = 32
    review_inputs: int = 2000
    review_disk_bytes: int = 8 * 2**30
    review_memory_bytes: int = 2 * 2**30


class UploadLimiter:
    """Middleware. A request joins the queue only once its last byte is in, so slow clients hold up nobody."""

    def __init__(self, app: ASGIApp, limits: Limits, stopping: threading.Event) -> None:
        self._app, self._limits, self._stopping = app, limits, stopping
        self._queued = self._bytes_held = 0

    def _check(self, size: int) -> None:
        if size > self._limits.upload_bytes:
            raise HTTPException(413, f"the upload is past the limit of {self._limits.upload_bytes / 2**20:g} MB")
        if self._queued >= self._limits.queue or self._bytes_held > self._limits.all_uploads_bytes:
            raise HTTPException(503, "the queue is full; try again in a moment", {"Retry-After": "1"})

    async def _next_chunk(self, receive: Receive) -> Message:
        for _ in range(self._limits.silent_seconds):
            if self._stopping.is_set():
                raise HTTPException(503, "the server is stopping", {"Connection": "close"})
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    return await receive()
        raise HTTPException(408, f"nothing arrived for {self._limits.silent_seconds} s", {"Connection": "close"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        received, is_queued = 0, False

        async def receive_within_limits() -> Message:
            nonlocal received, is_queued
            if is_queued:
                return await receive()
            message = await self._next_chunk(receive)
            received += (size := len(message.get("body", b"")))
            self._bytes_held += size
            self._check(received)
            is_queued = not message.get("more_body", False)
            self._queued += is_queued
            return message

        try:
            length = Headers(scope=scope).get("content-length", "")
            self._check(int(length) if length.isdecimal() else 0)
        except HTTPException as refusal:
            return await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, send
            )
        try:
            return await self._app(scope, receive_within_limits, send)
        finally:
            self._queued -= is_queued
            self._bytes_held -= received
