"""Start local jobs from a process that has made their imports already, which would take a third of a build.

`serving` forks that process, and it imports while Snakemake starts. A job's script calls `hand_over`, which has a fork
of it run the script instead. Snakemake still sees one command for each job, with its output and its exit status.
Where nothing serves, as on a cluster, the script just goes on.
"""

import marshal
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from socket import AF_UNIX, recv_fds, send_fds, socket, socketpair

ADDRESS = "TOKGRAFT_WARM"
"""The variable of the environment that tells a job where to hand over."""

Chore = Callable[[], object]
Prepare = Callable[[list[str]], object]
Call = tuple[list[str], str, dict[str, str]]
"""A job's arguments, folder and environment."""


def hand_over() -> None:
    """Return only if nothing serves. Otherwise end as the fork does."""
    with socket(AF_UNIX) as server:
        try:
            server.connect(os.environ.pop(ADDRESS))
        except (KeyError, OSError):
            return
        status = -signal.SIGKILL.value
        with suppress(OSError, EOFError, KeyboardInterrupt):
            send_fds(server, [b"."], [0, 1, 2])
            server.sendall(marshal.dumps((sys.argv, os.getcwd(), dict(os.environ))))
            status = marshal.load(server.makefile("rb"))
    os._exit(128 - status if status < 0 else status)  # As a shell reports a signal.


@contextmanager
def serving(chores: list[Chore], prepare: Prepare) -> Iterator[str]:
    """Yield the value for `ADDRESS`. Only this user can reach it.

    The first chore is done before any job, and the others while none waits. `prepare` gets each job's arguments.
    """
    import tempfile

    with tempfile.TemporaryDirectory(prefix="tokgraft-") as folder, socket(AF_UNIX) as listener:
        address, (lifeline, held) = f"{folder}/socket", socketpair()
        with suppress(OSError):  # Such as too long a path. Then no job finds it.
            listener.bind(address)
            listener.listen()
        server = _fork(lambda: _serve(listener, lifeline, held, chores, prepare))
        listener.close()
        with lifeline, held:
            try:
                yield address
            finally:
                os.kill(server, signal.SIGKILL)
                os.waitpid(server, 0)


def _fork(work: Chore) -> int:
    """The child never returns into its caller's code."""
    sys.stdout.flush()
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _serve(listener: socket, lifeline: socket, held: socket, chores: list[Chore], prepare: Prepare) -> None:
    """Until the build ends in any way, which closes the other end of `lifeline`."""
    held.close()
    if not listener.getsockname():
        return
    signal.signal(signal.SIGCHLD, _reap)
    ready: list[socket] = []
    while lifeline not in ready:
        # A client may have died already. And a job that needs what failed here will meet it again, and has a log.
        with suppress(Exception):
            _admit(listener, prepare) if ready else chores.pop(0)()
        ready = select.select([listener, lifeline], [], [], 0 if chores else None)[0]


def _admit(listener: socket, prepare: Prepare) -> None:
    with listener.accept()[0] as client, ExitStack() as closing:
        streams = recv_fds(client, 1, 3)[1]
        for stream in streams:
            closing.callback(os.close, stream)
        call: Call = marshal.load(client.makefile("rb"))
        with suppress(Exception):
            prepare(call[0])
        _fork(lambda: _supervise(client, listener, streams, call))


def _reap(*_: object) -> None:
    """Unlike ignoring the children, this counts their time and memory as the build's."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _supervise(client: socket, listener: socket, streams: list[int], call: Call) -> None:
    """Run the client's script and tell it the exit status. If the client dies, so does the script."""
    import threading

    def tell() -> None:
        with suppress(OSError):
            client.sendall(marshal.dumps(os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])))
        os._exit(0)

    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    job = _fork(lambda: _run(client, streams, *call))
    with suppress(OSError):
        try:
            threading.Thread(target=tell).start()
            client.recv(1)
        finally:
            os.kill(job, signal.SIGKILL)


def _run(client: socket, streams: list[int], argv: list[str], folder: str, environment: dict[str, str]) -> None:
    import runpy

    client.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = argv
    sys.path.insert(0, os.path.dirname(argv[0]))
    runpy.run_path(argv[0], run_name="__main__")


def lighten() -> None:
    """Spare a process that runs no model the imports that it doesn't need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads costs more than they save.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # transformers would spend seconds on it.
