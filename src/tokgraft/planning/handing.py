"""A job's side of `warm`. Every job starts here, so it imports nothing that Python has not loaded already."""

import _socket  # `socket` would double the time that this process lives.
import marshal
import os
import sys

ADDRESS = "TOKGRAFT_WARM"
"""The variable of the environment that tells a job where to hand over."""
_KILLED = 137


def hand_over() -> None:
    """Return only if nothing serves. Otherwise end as the fork does."""
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(os.environ.pop(ADDRESS))
    except KeyError, OSError:
        return server.close()
    try:
        streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
        server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        server.sendall(marshal.dumps((sys.argv, os.getcwd(), dict(os.environ))))
        os._exit(server.recv(1)[0])
    finally:
        os._exit(_KILLED)


def lighten() -> None:
    """Spare a process that runs no model the imports that it doesn't need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads costs more than they save.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # transformers would spend seconds on it.
