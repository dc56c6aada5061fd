"""Start the workflow from the installed package."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tokgraft.files import write

_PACKAGE = Path(__file__).parent
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parent.parent
"""The folder of the Snakefile: inside a wheel, or the checkout of an editable install."""


def launch(config: Mapping[str, Any], profile: str | None, flags: Sequence[str]) -> NoReturn:
    """Become Snakemake, so that signals reach it and its exit status is ours."""
    content = json.dumps(config, default=str).encode()
    file = Path(".snakemake/configs") / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
    write(file, content)
    command = [sys.executable, "-m", "snakemake", *flags, "--snakefile", str(PIPELINE / "Snakefile")]
    if profile:
        shipped = PIPELINE / "profiles" / profile
        command += ["--profile", str(shipped) if shipped.is_dir() and not Path(profile).is_dir() else profile]
    os.execv(sys.executable, [*command, "--configfile", str(file)])
