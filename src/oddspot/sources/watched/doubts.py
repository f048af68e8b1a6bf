"""The files that may not be whole yet, and what becomes of them if they do not stay to show it."""

from dataclasses import replace

from oddspot.sources.watched.names import may_be_renamed
from oddspot.sources.watched.versions import Version

# A file that decodes is kept in memory while it is in doubt, up to this much in all.
MOST_BYTES_IN_DOUBT = 64 * 2**20
HARMLESS_ZEROS = 512
JPEG_START, JPEG_END, PNG_START, PNG_END = b"\xff\xd8", b"\xff\xd9", b"\x89PNG", b"IEND\xaeB`\x82"


class Doubts:
    """Holds at most one version of each file. Not safe from several threads."""

    def __init__(self) -> None:
        self._held: dict[str, Version] = {}
        self._bytes = 0
        # The most zeros that a good part's file has ended in. Some cameras' images have a black edge.
        self._usual_zeros = 0

    def __len__(self) -> int:
        return len(self._held)

    def may_be_unfinished(self, version: Version) -> bool:
        """Even if it decodes. A decoder takes room that the writer has yet to fill for black pixels."""
        content = version.content
        if content.startswith(PNG_START):
            return content.rfind(PNG_END) < 0
        if content.startswith(JPEG_START):
            # Cameras pad a JPEG with zeros after its end.
            is_ended = content.endswith(JPEG_END, 0, version.written)
            return not is_ended and version.zeros > max(4, 2 * self._usual_zeros)
        return version.zeros > max(HARMLESS_ZEROS, 2 * self._usual_zeros)

    def learn_from(self, good: Version) -> None:
        """A part that passed was whole."""
        if not good.content.startswith(PNG_START) and not good.content.endswith(JPEG_END, 0, good.written):
            self._usual_zeros = max(self._usual_zeros, good.zeros)

    def hold(self, version: Version, error: str | None = None) -> None:
        """Of a version that did not decode, only the error is needed."""
        self.drop(version.name)
        if error is not None:
            version = replace(version, content=b"", error=error)
        if self._bytes + len(version.content) <= MOST_BYTES_IN_DOUBT or not self._bytes:
            self._held[version.name] = version
            self._bytes += len(version.content)

    def drop(self, name: str) -> Version | None:
        """Forgets a file, and gives what was held of it."""
        if version := self._held.pop(name, None):
            self._bytes -= len(version.content)
        return version

    def left_behind(self, name: str, successor: Version | None) -> Version | None:
        """The version in doubt, if it must stand as it was: its file is gone, or holds the next part's image."""
        if not (held := self.drop(name)):
            return None
        if successor is None:
            stands = not may_be_renamed(held.file_name)
        else:
            stands = successor.is_new_since(held.mark) and not successor.continues(held)
        return replace(held, is_final=True) if stands else None
