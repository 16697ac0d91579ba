"""Lines of UTF-8 text out of bytes that arrive in pieces."""

import codecs
import io


class Lines:
    """A line ends at LF, CR or both, and at nothing else that Unicode counts as a break."""

    def __init__(self) -> None:
        utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._unfinished: list[str] = []

    def feed(self, chunk: bytes) -> list[str]:
        """The lines that `chunk` completes. An empty chunk is the end of the input."""
        *lines, rest = self._decoder.decode(chunk, final=not chunk).split("\n")
        if lines:
            lines[0] = self.rest() + lines[0]
            self._unfinished.clear()
        self._unfinished.append(rest)
        return lines

    def rest(self) -> str:
        """What has come since the last line ended."""
        return "".join(self._unfinished)
