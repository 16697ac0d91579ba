"""A program that a target runs. It never outlives us, and its last output explains its end."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from passbar.isolation.process import Group
from passbar.redaction import redact

_KEPT_BYTES = 32_768
_SHOWN_CHARACTERS, _SHOWN_LINES = 2000, 12


class Program(asyncio.SubprocessProtocol):
    """With `on_output` it is talked to on its standard streams; without, all its output is a log."""

    def __init__(self, on_output: Callable[[bytes], None] | None = None) -> None:
        self._on_output = on_output
        self._log = b""
        self._exited = asyncio.Event()
        # Set when it has exited and nothing that it started holds its output open.
        self._drained = asyncio.Event()

    async def start(self, command: str | Sequence[str], root: Path, environment: Mapping[str, str]) -> None:
        """A string is a shell's command line. Raises OSError."""
        # Commands installed beside passbar are found even if its environment is not activated.
        path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
        options: dict[str, Any] = {
            "cwd": root,
            "env": {"PYTHONUNBUFFERED": "1", **os.environ, "PATH": path, **environment},
            "stdin": subprocess.PIPE,
            "start_new_session": True,
        }
        loop = asyncio.get_running_loop()
        if isinstance(command, str):
            await loop.subprocess_shell(lambda: self, command, **options)
        else:
            await loop.subprocess_exec(lambda: self, *command, **options)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.input = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._group = Group(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_output:
            self._on_output(data)
        else:
            self._log = (self._log + data)[-_KEPT_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and self._on_output:
            self._on_output(b"")

    def process_exited(self) -> None:
        self._exited.set()
        # After a clean exit, what it left in the background may be the real program.
        if self._transport.get_returncode():
            self._group.kill()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    @property
    def has_ended(self) -> bool:
        return self._drained.is_set() or bool(self._transport.get_returncode())

    @property
    def unread(self) -> int:
        """Bytes of input that it has yet to read. Only Linux tells the writer; elsewhere 0."""
        if sys.platform != "linux" or self.input.is_closing():
            return 0
        import fcntl
        import termios

        count = fcntl.ioctl(self.input.get_extra_info("pipe"), termios.FIONREAD, bytes(4))
        return int.from_bytes(count, sys.byteorder) + self.input.get_write_buffer_size()

    async def wait(self, seconds: float) -> None:
        """Until it has ended, or the time is up."""
        await wait_for(self._drained, seconds)

    async def last_words(self) -> str:
        """How it ended, if it has, and its last output."""
        await self.wait(0.5)
        code = self._transport.get_returncode()
        ending = "" if code is None else f" (exit code {code})" if code >= 0 else f" (signal {-code})"
        text = redact(self._log.decode(errors="replace")).strip()[-_SHOWN_CHARACTERS:]
        lines = "".join(f"\n  {line}" for line in text.splitlines()[-_SHOWN_LINES:])
        return ending + (f"; its last output:{lines}" if lines else "")

    async def end(self, grace: float, *, signal: bool = False) -> None:
        """Close its input, or `signal` it, and after `grace` seconds kill what is left."""
        try:
            self.input.close()
            if signal:
                self._group.terminate()
            await self.wait(grace)
        finally:
            self._group.kill()
            try:
                await wait_for(self._exited, 5)
            finally:
                self._transport.close()


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
