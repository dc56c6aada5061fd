"""The `tokgraft` command. A subcommand is a module with `configure` and `run`, which imports heavy libraries late."""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

from tokgraft.errors import TokgraftError
from tokgraft.planning.handing import lighten

COMMANDS = (
    "init",
    "build",
    "rebuild",
    "versions",
    "show",
    "encode",
    "decode",
    "add-tokens",
    "audit",
    "compare",
    "gguf",
)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("tokgraft", description="Build tokenizers reproducibly, and use them.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"tokgraft.cli.{name.replace('-', '_')}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(
            name,
            help=about.partition("\n")[0],
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        subparser.set_defaults(run=module.run)
        module.configure(subparser)
    options, rest = parser.parse_known_args(arguments)
    if "snakemake" in options:
        options.snakemake = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    gc.set_threshold(5_000_000)  # A vocabulary is a million small objects, none of them garbage.
    if arguments is None:  # The process is ours.
        atexit.register(gc.freeze)  # Python would look for garbage on its way out, for half a second after a build.
        if "snakemake" not in options:
            lighten()
    try:
        return int(options.run(options) or 0)
    except BrokenPipeError:
        sys.stderr.close()  # The reader has gone, as with `| head`. Python would complain again on exit.
        return 141
    except (TokgraftError, OSError) as error:
        print(f"tokgraft: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
