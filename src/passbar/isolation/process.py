"""Child processes that never outlive their owner. All that differs between POSIX and Windows is here."""

import marshal
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

POSIX = sys.platform != "win32"
# A fork saves starting an interpreter, but macOS's system libraries don't survive one.
FORKS = sys.platform == "linux"

# Of the length that goes before a message on a child's channel.
HEADER_BYTES = 4

# Waits on a pipe that only the owner holds, so it needs neither the owner's help nor its interpreter.
_WATCHER = "read -r _ || kill -s KILL -- -$0"
_BOOT = "import sys; sys.path.append(sys.argv[1]); from passbar.isolation.process import boot; boot()"


class Group:
    """A process started with `start_new_session=True` and all that it starts. They die when we do."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._ended = False
        self._watcher: int | None = None
        if sys.platform != "win32":
            watched, self._lifeline = os.pipe()
            streams: list[Any] = [(os.POSIX_SPAWN_DUP2, watched, 0)]
            streams += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
            command = ["sh", "-c", _WATCHER, str(pid)]
            # An image without a shell loses only the watch over a `kill -9`.
            with suppress(FileNotFoundError):
                self._watcher = os.posix_spawn("/bin/sh", command, {}, file_actions=streams, setpgroup=0)
            os.close(watched)

    def terminate(self) -> None:
        """Ask them to end, where the system has a way to ask."""
        if sys.platform != "win32" and not self._ended:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGTERM)

    def kill(self) -> None:
        if self._ended:
            return
        self._ended = True
        if sys.platform == "win32":
            import subprocess

            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.pid)], capture_output=True)
        else:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
            if self._watcher:
                with suppress(OSError):
                    os.kill(self._watcher, signal.SIGKILL)
                    os.waitpid(self._watcher, 0)
            os.close(self._lifeline)


class Child:
    """Runs `entry(channel, argument)` in another process, where `entry` is `module:function`."""

    def __init__(self, entry: str, argument: Any = None) -> None:
        self.channel, theirs = socket.socketpair()
        self._code: int | None = None
        threading = sys.modules.get("threading")
        can_fork = FORKS and not (threading and threading.active_count() > 1)
        with theirs:
            pid, self._poll = (self._fork if can_fork else self._spawn)(entry, argument, theirs)
        self._group = Group(pid)

    def _fork(self, entry: str, argument: Any, theirs: socket.socket) -> tuple[int, Callable[[bool], Any]]:
        pid = os.fork()
        if pid == 0:
            os.setsid()
            self.channel.close()
            _enter(entry, argument, theirs)

        def poll(wait: bool) -> int | None:
            ended, status = os.waitpid(pid, 0 if wait else os.WNOHANG)
            return os.waitstatus_to_exitcode(status) if ended else None

        return pid, poll

    def _spawn(self, entry: str, argument: Any, theirs: socket.socket) -> tuple[int, Callable[[bool], Any]]:
        import subprocess

        home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        start = marshal.dumps((entry, argument, theirs.fileno())).hex()
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, home, start],
            stdin=None if POSIX else subprocess.PIPE,
            pass_fds=[theirs.fileno()] if POSIX else [],
            start_new_session=True,
        )
        if sys.platform == "win32":
            with child.stdin:
                child.stdin.write(theirs.share(child.pid))
        return child.pid, lambda wait: child.wait() if wait else child.poll()

    def exit_code(self) -> int | None:
        """None while it runs; negative for the signal that ended it."""
        if self._code is None:
            self._code = self._poll(False)
        return self._code

    def interrupt(self) -> None:
        # On Windows the console has already passed Ctrl-C to it.
        if POSIX and self._code is None:
            with suppress(OSError):
                os.kill(self._group.pid, signal.SIGINT)

    def follow_suspension(self) -> None:
        """Ctrl-Z reaches only us, since the child has a session of its own."""

        def suspend(*_: object) -> None:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(self._group.pid, signal.SIGSTOP)
                    os.kill(os.getpid(), signal.SIGSTOP)
                    os.killpg(self._group.pid, signal.SIGCONT)

        if sys.platform != "win32":
            signal.signal(signal.SIGTSTP, suspend)

    def kill(self) -> int:
        """End it and all that it started, and give its exit code."""
        self._group.kill()
        if self._code is None:
            if POSIX:
                # It may not have reached setsid yet.
                os.kill(self._group.pid, signal.SIGKILL)
            self._code = self._poll(True)
        self.channel.close()
        return self._code


def boot() -> None:
    """Where a spawned child begins."""
    entry, argument, handle = marshal.loads(bytes.fromhex(sys.argv.pop()))
    if sys.platform == "win32":
        _enter(entry, argument, socket.fromshare(sys.stdin.buffer.read()))
    else:
        os.set_inheritable(handle, False)
        _enter(entry, argument, socket.socket(fileno=handle))


def _enter(entry: str, argument: Any, channel: socket.socket) -> None:
    try:
        module, _, function = entry.partition(":")
        getattr(import_module(module), function)(channel, argument)
    except ConnectionError:
        # Its owner has gone.
        pass
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        # Neither the parent's stack nor a thread left running may get a say.
        os._exit(1)


def try_lock(file: IO[bytes]) -> bool:
    """Hold `file` until it is closed or we die. False if another process holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # A Windows lock bars reading too, so take a byte far past the end.
            position = file.tell()
            file.seek(2**31 - 2)
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            finally:
                file.seek(position)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def allow_open_files(count: int) -> None:
    """Raise the limit on sockets, which is 256 by default on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
