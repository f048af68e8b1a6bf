"""Records as HTTP POSTs."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import quote

from oddspot.errors import UsageError
from oddspot.sinks.signals.receiver import Message, Receiver, SignalError
from oddspot.support.addresses import Address

TIMEOUT_SECONDS = 10


class Webhook(Receiver):
    """Posts each record as JSON, until the answer is a 2xx. No redirect is followed, and no proxy is used.

    Parameters
    ----------
    url : str
        ODDSPOT_WEBHOOK_TOKEN is sent as a bearer token. ODDSPOT_WEBHOOK_USERNAME and ODDSPOT_WEBHOOK_PASSWORD log in
        by basic authentication.
    """

    def __init__(self, url: str) -> None:
        self._address = address = Address.parse(url, "webhook", ("https", "http"))
        self.name = str(address)
        # Some services put their secret into the path.
        self.key = f"{address} {hashlib.sha256(os.fsencode(address.path)).hexdigest()[:16]}"
        self._headers = {"Content-Type": "application/json", "User-Agent": "oddspot"}
        if token := os.environ.get("ODDSPOT_WEBHOOK_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise UsageError("ODDSPOT_WEBHOOK_TOKEN holds a character that an HTTP header cannot")
            self._headers["Authorization"] = f"Bearer {token}"
        elif address.user:
            login = base64.b64encode(os.fsencode(f"{address.user}:{address.password or ''}")).decode()
            self._headers["Authorization"] = f"Basic {login}"

    def send(self, messages: Sequence[Message]) -> None:
        address = self._address
        kind, port = (HTTPSConnection, 443) if address.scheme == "https" else (HTTPConnection, 80)
        target = quote(address.target, safe="%/?&=+:;,$!*'()[]") if address.path else f"/{address.target}"
        for message in messages:
            headers = self._headers | {"Idempotency-Key": f"{message['history']}-{message['id']}"}
            with closing(kind(address.host, address.port or port, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request("POST", target, json.dumps(message).encode(), headers)
                status = connection.getresponse().status
            if not 200 <= status < 300:
                raise SignalError(f"it answers with status {status}")
