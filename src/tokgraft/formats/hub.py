"""Find a base on disk, or on the Hugging Face hub."""

import re
from collections.abc import Sequence
from pathlib import Path

from tokgraft.errors import TokgraftError, first_line
from tokgraft.formats.layout import TOKENIZER_FILES, whole
from tokgraft.util.hub_timeout import cap_hub_timeout


def locate(name: str, revision: str | None = None) -> Path:
    """The file or folder of a tokenizer that is named by a path or a hub id."""
    path = Path(name).expanduser()
    return whole(path) if path.exists() else download(name, revision, TOKENIZER_FILES)


def download(repo: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Fetch some of a repository's files, unless the cache has them. The folder's name is the commit."""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", repo) or re.search(r"\.(json|model|nemo|txt|vocab|tiktoken)$", repo):
        raise TokgraftError(f"The tokenizer {repo} does not exist. Paths start from {Path.cwd()}.")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    cap_hub_timeout()
    try:
        return Path(snapshot_download(repo, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # The hub's errors, and those of its HTTP client.
        reason = first_line(error)[:200]
        raise TokgraftError(
            f"{repo!r} is no file or folder here, and the Hugging Face hub did not give it ({reason}). "
            "Check the name, the revision and the network, run `hf auth login` for a gated model, "
            "or name a local copy."
        ) from None
