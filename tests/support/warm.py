"""A Python that starts in milliseconds, for tests that run many builds.

A small build is a dozen processes, and spends nearly all its time on their imports. So a server imports everything
once, and `python()` names a program that has the server fork and run its arguments. In a fork `sys.executable` is
that program again, so the command, Snakemake and each job are still processes of their own, and run unchanged.

Forks have no torch, and share one hash seed. They join their caller's process group, but lack its limits.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

CLIENT = """
import _socket, marshal, posix, sys
server = _socket.socket(_socket.AF_UNIX)
server.connect(sys.argv[1])
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((sys.argv[2:], posix.getcwd(), posix.environ, posix.getpgrp())))
posix._exit(server.recv(1)[0])
"""
LIBRARIES = (
    "snakemake.cli",
    "snakemake.workflow",
    "snakemake.profiles",
    "snakemake.storage",
    "argparse_dataclass",
    "platformdirs",
    "snakemake.executors.local",
    "transformers.models.auto.tokenization_auto",
    "transformers.tokenization_utils_fast",
    "huggingface_hub._snapshot_download",
    "transformers.image_transforms",
    "transformers.video_utils",
    "transformers.models.llama.configuration_llama",
    "tiktoken",
    "jinja2",
    "smart_open",
    "snakemake.report",
    "yte",
)


def python():
    """The program, which takes `-m module ...` or `script ...`."""
    return _start(frozenset(each for each in os.environ.items() if each[0].startswith("HF_")))


@functools.cache
def _start(hub_settings):
    """Start a server, which ends with this process. The hub's library reads its settings on import."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    program, address = folder / "python", str(folder / "socket")
    real, client = shlex.quote(sys.executable), shlex.join(["-IS", "-c", CLIENT, address])
    # multiprocessing starts its helper with -c, and hands it files that a fork would lack.
    program.write_text(
        f'#!/bin/sh\ncase " $* " in *" -c from multi"*) exec {real} "$@";; esac\nexec {real} {client} "$@"\n'
    )
    program.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno()), program]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    atexit.register(server.communicate)
    return program


def _serve(listener, program):
    _import_everything()
    sys.executable = program
    running = {}
    while sys.stdin not in (ready := select.select([listener, sys.stdin, *running], [], [])[0]):
        for ended in running.keys() & ready:
            child, client = running.pop(ended)
            os.close(ended)
            with client, contextlib.suppress(OSError):  # A test may have killed it.
                client.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256]))
        if listener in ready:
            client = listener.accept()[0]
            ended, living = os.pipe()  # Not every Python has `os.pidfd_open`.
            if (child := os.fork()) == 0:
                try:
                    os._exit(_run(_take_over(client)))
                finally:
                    os._exit(1)
            os.close(living)
            running[ended] = child, client


def _import_everything():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Threads don't survive a fork.
    sys.modules["torch"] = None
    import rjieba

    import tokgraft

    ours = [each.name for each in pkgutil.walk_packages(tokgraft.__path__, "tokgraft.") if "__main__" not in each.name]
    for name in (*LIBRARIES, *ours):
        with contextlib.suppress(ImportError):  # What needs torch or another extra.
            importlib.import_module(name)
    rjieba.cut("心")  # It loads its dictionary.
    gc.freeze()


def _take_over(client):
    """Take the client's streams, folder, environment and process group, and return its arguments."""
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    arguments, folder, environment, group = marshal.load(client.makefile("rb"))
    with contextlib.suppress(PermissionError):  # The client has a session of its own.
        os.setpgid(0, group)
    os.chdir(folder)
    os.environ.clear()
    os.environb.update(environment)
    return arguments


def _run(arguments):
    arguments = arguments[arguments[0] == "-P" :]
    status = 0
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            sys.path.insert(0, os.path.dirname(sys.argv[0]))
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as exit:
        status = exit.code or 0
    except BaseException:
        status = traceback.format_exc()
    if not isinstance(status, int):
        print(status, file=sys.stderr)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status if isinstance(status, int) else 1


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
