"""Build a tokenizer again from its manifest.

Run it in a folder where its input paths hold the same files. It fails rather than publish other bytes.
Any other flag goes to Snakemake.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.cli.build import add_run_options
from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("manifest", type=Path, help="a manifest.json, or its recipe")
    add_run_options(parser)


def run(options: Namespace) -> int:
    from importlib import metadata

    from tokgraft.artifact.recipes import find_recipe
    from tokgraft.config.schema import parse
    from tokgraft.planning.launch import launch
    from tokgraft.planning.plan import Plan
    from tokgraft.util.libraries import libraries

    manifest = find_recipe(options.manifest)
    if manifest is None:
        raise TokgraftError(
            f"{options.manifest} names no input files, since it is made to be published. Name its recipe, which the "
            "build left in results/<name>/recipes/."
        )
    found = Plan(parse(manifest["settings"])).inputs.digests
    if changed := sorted({path for path, _ in found.items() ^ manifest["inputs"].items()}):
        raise TokgraftError(f"These inputs are not as the manifest has them: {', '.join(changed)}. Restore them.")
    installed = libraries() | {"tokgraft": metadata.version("tokgraft")}
    for name, version in (manifest["libraries"] | {"tokgraft": manifest["tokgraft"]}).items():
        if installed.get(name) != version:
            print(f"tokgraft: the manifest has {name}=={version}; another may give other bytes.", file=sys.stderr)
    print(f"Rebuilding version {manifest['version']} of size {manifest['size']}.", file=sys.stderr, flush=True)
    expect = {manifest["size"]: manifest["version"]}
    return launch(manifest["settings"] | {"expect": expect}, options.profile, options.snakemake, options.verbose)
