"""What every job's result depends on besides its settings and inputs: the code."""

import functools
import hashlib
from pathlib import Path

from tokgraft.util.files import to_json
from tokgraft.util.libraries import libraries

PACKAGE = Path(__file__).parent.parent


@functools.cache
def fingerprint() -> str:
    """One hash of the package's files and the libraries' versions."""
    digest = hashlib.sha256(to_json(libraries()))
    for file in sorted(PACKAGE.rglob("*.*")):
        if file.suffix in (".py", ".html", ".css", ".js"):
            digest.update(file.read_bytes())
    return digest.hexdigest()
