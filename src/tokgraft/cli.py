"""The `tokgraft` command. Each module of `tokgraft.commands` is one subcommand."""

import argparse
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from tokgraft import commands
from tokgraft.errors import TokgraftError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("tokgraft", description="Build tokenizers reproducibly, and use them.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"tokgraft.commands.{found.name}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name.replace("_", "-"),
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
