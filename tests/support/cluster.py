"""A real Dask scheduler and its workers, each a process, on loopback."""

import os
import subprocess
import sys

from support.project import wait_until
from support.servers import free_port

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.workers = []
        self.scheduler = self._start("scheduler", "scheduler", "--port", str(port))
        self._wait_for("scheduler", "Scheduler at")

    def keep_workers(self, count, env=None):
        """Start as many as are missing. They have no nanny, so one that is killed stays dead."""
        missing = count - sum(worker.poll() is None for worker in self.workers)
        names = [f"worker-{len(self.workers) + n}" for n in range(missing)]
        options = ("--no-nanny", "--nthreads", "2", "--local-directory", str(self.folder))
        self.workers += [self._start(name, "worker", self.address, *options, env=env) for name in names]
        for name in names:
            self._wait_for(name, "Registered to")

    def kill(self, pid):
        worker = next(worker for worker in self.workers if worker.pid == pid)
        worker.kill()
        worker.wait()

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, name, *arguments, env=None):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | (env or {})
            return subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)

    def _wait_for(self, name, words):
        wait_until(lambda: words in (self.folder / f"{name}.log").read_text())
