"""Run the workflow from the installed package, in this process."""

import hashlib
import io
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import yaml

from tokgraft.errors import TokgraftError
from tokgraft.planning import chores, handing, warm
from tokgraft.util.files import write

_PACKAGE = Path(__file__).parent.parent
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parent.parent
"""The folder of the Snakefile: inside a wheel, or the checkout of an editable install."""
SNAKEFILE = str(PIPELINE / "Snakefile")
_LIMITS = ("--set-resources", "--set-threads", "--default-resources")


def launch(config: Mapping[str, Any], profile: str | None, flags: Sequence[str], verbose: bool = False) -> int:
    """Return the exit status. `flags` are Snakemake's."""
    with warm.serving(chores.ALL, chores.open_stock) as address:
        return _run(config, profile, flags, verbose, address)


def _run(config: Mapping[str, Any], profile: str | None, flags: Sequence[str], verbose: bool, address: str) -> int:
    from snakemake.cli import args_to_api
    from snakemake.logging import logger
    from snakemake.utils import available_cpu_count

    from tokgraft.planning.console import Console

    if profile:
        shipped = PIPELINE / "profiles" / profile
        profile = str(shipped) if shipped.is_dir() and not Path(profile).is_dir() else profile
        flags = [*with_limits(flags, Path(profile)), "--profile", profile]
    parser, options = _parse([*flags, "--snakefile", SNAKEFILE, "--configfile", str(save_config(config, Path()))])
    if options.executor in (None, "local"):
        options.cores = options.cores or (None if options.jobs else available_cpu_count())
        if not (options.software_deployment_method or options.use_conda):
            os.environ[handing.ADDRESS] = address
    if not (config.get("checkpoint") or options.config):
        handing.lighten()  # Planning reads the base if it must know its size.
    Console.calm = not (verbose or options.dryrun or options.touch or options.printshellcmds or options.debug_dag)
    logger.addFilter(lambda record: verbose or not str(record.msg).startswith("Assuming unrestricted shared"))
    return 0 if args_to_api(options, parser) else 1


def save_config(config: Mapping[str, Any], workdir: Path) -> Path:
    """Cluster jobs read the config again, so it is kept under a name that no other config has."""
    content = json.dumps(config, default=str).encode()
    file = workdir / ".snakemake/configs" / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
    write(file, content)
    return file


def _parse(flags: list[str]) -> tuple[ArgumentParser, Namespace]:
    """Snakemake would name its profiles, and put 150 lines of usage above a mistake."""
    from snakemake.cli import parse_args

    said = io.StringIO()
    try:
        with redirect_stderr(said):
            parsed: tuple[ArgumentParser, Namespace] = parse_args(flags)
    except (Exception, SystemExit) as error:  # Snakemake's flags raise every kind.
        if isinstance(error, SystemExit) and not error.code:
            sys.exit()
        cause = said.getvalue().strip().rpartition("error: ")[2] if isinstance(error, SystemExit) else error
        raise TokgraftError(f"{cause}\n`tokgraft build --help` and `snakemake --help` list the flags.") from None
    return parsed


def with_limits(flags: Sequence[str], profile: Path) -> list[str]:
    """Snakemake lets a flag replace all that the profile has under its name. So put the profile's entries first."""
    files = [file for file in (profile, profile / "profile.yaml", profile / "config.yaml") if file.is_file()]
    settings = yaml.safe_load(files[0].read_bytes()) if files else {}
    merged, given = [], {flag: _entries(settings.get(flag.removeprefix("--")) or []) for flag in _LIMITS}
    entries = None
    for word in flags:
        flag, _, value = word.partition("=")
        if flag in given:
            entries = given[flag]
            entries += [value] if value else []
            merged += [flag, *entries]
            continue
        if word.startswith("-"):
            entries = None
        elif entries is not None:
            entries.append(word)  # A repeated flag would drop it too.
        merged.append(word)
    return merged


def _entries(limits: Any) -> list[str]:
    """A profile's limits as the command line spells them: `RULE:NAME=VALUE` or `NAME=VALUE`."""
    if not isinstance(limits, dict):
        return list(limits) if isinstance(limits, list) else [limits]
    nested = [f"{key}:{entry}" for key, value in limits.items() if isinstance(value, dict) for entry in _entries(value)]
    return nested + [f"{key}={value}" for key, value in limits.items() if not isinstance(value, dict)]
