"""Start local jobs from a process that has made their imports already, which would take a third of a build.

`serving` forks that process, and it imports while Snakemake starts. A job's script calls `hand_over`, which has a fork
of it run the script instead. Snakemake still sees one command for each job, with its output and its exit status.
Where nothing serves, as on a cluster, the script just goes on.
"""

import marshal
import os
import runpy
import select
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from socket import AF_UNIX, recv_fds, socket, socketpair
from typing import NamedTuple

Chore = Callable[[], object]
Prepare = Callable[[list[str]], object]


@contextmanager
def serving(chores: list[Chore], prepare: Prepare) -> Iterator[str]:
    """Yield the value for `handing.ADDRESS`. Only this user can reach it.

    The first chore is done before any job, and the others while none waits and a core is free. `prepare` gets each
    job's arguments before it starts, and again as the next chore once it has ended.
    """
    with tempfile.TemporaryDirectory(prefix="tokgraft-") as folder, socket(AF_UNIX) as listener:
        address, (lifeline, held) = f"{folder}/socket", socketpair()
        with suppress(OSError):  # Such as too long a path. Then no job finds it.
            listener.bind(address)
            listener.listen()
        server = _fork(lambda: _Server(listener, lifeline, chores, prepare).run(), closing=[held])
        listener.close()
        with lifeline, held:
            try:
                yield address
            finally:
                held.close()
                os.kill(server, signal.SIGTERM)  # It may be in the middle of a chore.
                os.waitpid(server, 0)


def _fork(work: Chore, closing: list[socket]) -> int:
    """The child never returns into its caller's code."""
    sys.stdout.flush()
    if child := os.fork():
        return child
    try:
        for each in closing:
            each.close()
        work()
        os._exit(0)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


class _Running(NamedTuple):
    pid: int
    argv: list[str]


class _Server:
    """It lives until the build ends in any way, which closes the other end of `lifeline`, and no job outlives it."""

    def __init__(self, listener: socket, lifeline: socket, chores: list[Chore], prepare: Prepare) -> None:
        self._listener, self._lifeline, self._chores, self._prepare = listener, lifeline, chores, prepare
        self._jobs: dict[socket, _Running] = {}
        """By their clients."""
        self._woken, self._waking = socketpair()

    def run(self) -> None:
        if not self._listener.getsockname():
            return
        self._waking.setblocking(False)
        signal.set_wakeup_fd(self._waking.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self._end)
        try:
            self._serve()
        finally:
            self._end()

    def _serve(self) -> None:
        ready: list[socket] = []
        while self._lifeline not in ready:
            # A client may have died. And a job that needs what failed in a chore will meet it again, and has a log.
            with suppress(Exception):
                self._answer(ready[0]) if ready else self._chores.pop(0)()
            watched = [self._lifeline, self._woken, *self._jobs, self._listener]
            can_work = self._chores and len(self._jobs) < (os.process_cpu_count() or 1)
            ready = select.select(watched, [], [], 0 if can_work else None)[0]

    def _answer(self, ready: socket) -> None:
        if ready is self._listener:
            self._start(ready.accept()[0])
        elif ready is self._woken:
            ready.recv(1024)
            for client in list(self._jobs):
                self._collect(client, os.WNOHANG)
        else:  # A client says nothing more unless it dies, and then so does its job.
            os.kill(self._jobs[ready].pid, signal.SIGKILL)
            self._collect(ready, 0)

    def _start(self, client: socket) -> None:
        with client, ExitStack() as closing:
            streams = recv_fds(client, 1, 3)[1]
            for stream in streams:
                closing.callback(os.close, stream)
            argv, folder, environment = marshal.load(client.makefile("rb"))
            with suppress(Exception):
                self._prepare(argv)
            ours = [client, self._listener, *self._jobs]
            job = _fork(lambda: _run(streams, argv, folder, environment), closing=ours)
            self._jobs[client.dup()] = _Running(job, argv)

    def _collect(self, client: socket, options: int) -> None:
        """Tell a client how its job ended, as a shell would. Waiting also counts its time and memory as the build's."""
        ended, status = os.waitpid(self._jobs[client].pid, options)
        if ended:
            self._chores.insert(0, partial(self._prepare, self._jobs.pop(client).argv))
            code = os.waitstatus_to_exitcode(status)
            with client, suppress(OSError):
                client.send(bytes([128 - code if code < 0 else code]))

    def _end(self, *_: object) -> None:
        for job in self._jobs.values():
            with suppress(ProcessLookupError):
                os.kill(job.pid, signal.SIGKILL)
        os._exit(0)


def _run(streams: list[int], argv: list[str], folder: str, environment: dict[str, str]) -> None:
    signal.set_wakeup_fd(-1)
    for handled in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(handled, signal.SIG_DFL)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = argv
    sys.path.insert(0, os.path.dirname(argv[0]))
    runpy.run_path(argv[0], run_name="__main__")
