"""Build the tokenizers that a config describes.

Results go to results/<name>/ in the working directory. Any other flag, such as --cores 8 or --dry-run,
goes to Snakemake.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", type=Path, default=Path("config.yaml"), help="default: config.yaml")
    parser.add_argument("--profile", help="`slurm`, or any Snakemake profile")
    parser.set_defaults(snakemake=[])


def run(options: Namespace) -> None:
    from tokgraft.api import launch
    from tokgraft.config.yaml_file import read_file

    path = options.configfile
    if not path.exists():
        raise TokgraftError(f"{path} does not exist. Write one with `tokgraft init`, or name yours with --configfile.")
    launch(read_file(path), options.profile, options.snakemake)
