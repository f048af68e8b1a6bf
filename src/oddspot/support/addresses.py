"""Network addresses, with their passwords kept out of sight."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from oddspot.errors import UsageError


@dataclass(frozen=True, repr=False)
class Address:
    """A URL in parts. It prints as its scheme, host and port alone, as a path or query can hold a secret too."""

    scheme: str
    host: str
    port: int | None
    path: str
    query: str
    user: str | None
    password: str | None = field(compare=False)

    @classmethod
    def parse(cls, url: str, what: str, schemes: Collection[str]) -> Self:
        """ODDSPOT_`WHAT`_USERNAME and _PASSWORD give what the URL leaves out. No error repeats the URL."""
        wrong = f"the {what} address is not like {next(iter(schemes))}://HOST:PORT/PATH"
        escapes = "within a password or a path, write @ as %40, / as %2F, ? as %3F and # as %23"
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise UsageError(f"{wrong}; {escapes}") from None
        if parts.scheme not in schemes or not parts.hostname:
            raise UsageError(f"{wrong}; it may start with {', '.join(schemes)}")
        # After an unescaped / in a password, the user's name would pass for the host.
        if "#" in url or "@" in parts.path + parts.query:
            raise UsageError(f"{wrong}; {escapes}")
        user, password = (
            unquote(given) if given else os.environ.get(f"ODDSPOT_{what.upper()}_{name}") or None
            for given, name in ((parts.username, "USERNAME"), (parts.password, "PASSWORD"))
        )
        if password and not user:
            raise UsageError(f"the {what} password needs a user: set ODDSPOT_{what.upper()}_USERNAME")
        return cls(parts.scheme, parts.hostname, port, parts.path, parts.query, user, password)

    @property
    def _place(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")

    @property
    def target(self) -> str:
        """The path and the query."""
        return self.path + (f"?{self.query}" if self.query else "")

    def with_secrets(self) -> str:
        """The whole URL, for the library that connects."""
        login = f"{quote(self.user, safe='')}:{quote(self.password or '', safe='')}@" if self.user else ""
        return f"{self.scheme}://{login}{self._place}{self.target}"

    def __repr__(self) -> str:
        return f"{self.scheme}://{self._place}"
