"""Lines and progress for a person at a terminal, or for a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from oddspot.support.progress import Step
from oddspot.support.words import counted

SECONDS_BEFORE_SHOWING, SECONDS_BETWEEN_LOG_LINES = 1, 10


def printable(text: str) -> str:
    """A file name cannot send escape codes or start a new line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    """One line of a command's answer."""
    # On Windows a redirected stream cannot hold every letter of a file's name.
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_table(rows: Sequence[Sequence[str]], text_columns: int = 0) -> None:
    """In columns: the first few flush left, and the numbers flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        say(
            "  ".join(
                text.ljust(width) if i < text_columns else text.rjust(width) for i, (text, width) in enumerate(cells)
            )
        )


def complain(text: str) -> None:
    """One line on standard error, in place of any progress bar."""
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(erase + printable(text), file=sys.stderr, flush=True)


def mention_passed_over(kinds: Mapping[str, int]) -> None:
    """What a folder held that is no input, by kind."""
    if kinds:
        complain(f"Passed over {', '.join(counted(count, kind) for kind, count in kinds.items())}.")


def progress(steps: Iterable[Step], label: str, total: int | None) -> Iterator[Step]:
    """A bar at a terminal, and a line now and then in a log."""
    from tqdm import tqdm

    if sys.stderr.isatty():
        yield from tqdm(steps, printable(label), total, leave=False, delay=SECONDS_BEFORE_SHOWING, unit="")
        return
    last = time.monotonic()
    for done, step in enumerate(steps, start=1):
        yield step
        if time.monotonic() - last > SECONDS_BETWEEN_LOG_LINES:
            complain(f"{label}: {done:,}" + (f" of {total:,}" if total else ""))
            last = time.monotonic()
