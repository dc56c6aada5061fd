"""Start the workflow from the installed package."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from tokgraft.util.files import write

_PACKAGE = Path(__file__).parent
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parent.parent
"""The folder of the Snakefile: inside a wheel, or the checkout of an editable install."""
_LIMITS = ("--set-resources", "--set-threads", "--default-resources")


def launch(config: Mapping[str, Any], profile: str | None, flags: Sequence[str]) -> NoReturn:
    """Become Snakemake, so that signals reach it and its exit status is ours."""
    content = json.dumps(config, default=str).encode()
    file = Path(".snakemake/configs") / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
    write(file, content)
    if profile:
        shipped = PIPELINE / "profiles" / profile
        profile = str(shipped) if shipped.is_dir() and not Path(profile).is_dir() else profile
        flags = [*with_limits(flags, Path(profile)), "--profile", profile]
    command = [sys.executable, "-m", "snakemake", *flags, "--snakefile", str(PIPELINE / "Snakefile")]
    os.execv(sys.executable, [*command, "--configfile", str(file)])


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
