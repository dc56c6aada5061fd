"""Build the tokenizers that a config describes.

Results go to results/<name>/ in the working directory. `tokgraft init` writes a config with the common keys.
`tokgraft build --keys` lists them all, and docs/config.md explains each.

Any other flag goes to Snakemake:
  --cores 8      use 8 cores; the default is all
  --dry-run      list the jobs that would run
  --until train  stop after a stage
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", type=Path, default=Path("config.yaml"), help="default: config.yaml")
    parser.add_argument("--keys", action="store_true", help="list every key of a config with its default, and stop")
    add_run_options(parser)


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", help="`slurm`, or any Snakemake profile")
    parser.add_argument("--verbose", action="store_true", help="show Snakemake's own output, and every job's")
    parser.set_defaults(snakemake=[])


def run(options: Namespace) -> int:
    from tokgraft.config.yaml_file import read_file
    from tokgraft.planning.launch import launch

    if options.keys:
        print(_keys())
        return 0
    path = options.configfile
    if not path.exists():
        raise TokgraftError(f"{path} does not exist. Write one with `tokgraft init`, or name yours with --configfile.")
    return launch(read_file(path), options.profile, options.snakemake, options.verbose)


def _keys() -> str:
    import yaml
    from pydantic_core import to_jsonable_python

    from tokgraft.config.schema import Config

    defaults = {
        key: "(required)" if field.is_required() else to_jsonable_python(field.get_default(call_default_factory=True))
        for key, field in Config.model_fields.items()
    }
    return yaml.safe_dump(defaults, sort_keys=False, default_flow_style=None, width=120).rstrip()
