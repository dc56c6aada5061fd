"""Keep each data set of the hub at the commit of its first build."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokgraft.corpus.hub_data import Address, is_remote
from tokgraft.errors import TokgraftError
from tokgraft.util.files import read_json, to_json, write

Recall = Callable[[object, Callable[[], Any]], Any]


class Pins:
    def __init__(self, lock: Path | None = None, recall: Recall = lambda _, compute: compute()) -> None:
        """Without `lock`, a commit holds for this run. `recall` remembers the hub's listings."""
        self._lock, self._recall = lock, recall
        self._commits: dict[str, str] = read_json(lock) if lock and lock.exists() else {}
        self.facts: dict[Path, tuple[str, int]] = {}
        """The hash and the size of each file that was found."""

    def path(self, pattern: str) -> Path:
        """What the pattern names, if it names one file."""
        return Path(str(self._pinned(pattern))) if is_remote(pattern) else Path(pattern).expanduser()

    def files(self, pattern: str) -> list[Path]:
        address = self._pinned(pattern)
        listing = self._recall((address.repo, address.revision), address.listing)
        visible = (name for name in sorted(listing) if name == address.inside or "/." not in f"/{name}")
        found = {Path(str(replace(address, inside=n))): tuple(listing[n]) for n in visible if address.covers(n)}
        if not found:
            raise TokgraftError(f"No file matches {pattern}. The data set has {', '.join(sorted(listing)[:10])}.")
        self.facts |= found
        return list(found)

    def applied(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A config with the commit in each address, so that it builds the same anywhere."""

        def pinned(entry: Any) -> Any:
            remote = isinstance(entry, dict) and is_remote(entry.get("path", ""))
            return entry | {"path": str(self._pinned(entry["path"]))} if remote else entry

        return {key: list(map(pinned, value)) if isinstance(value, list) else value for key, value in settings.items()}

    def _pinned(self, pattern: str) -> Address:
        address = Address.parse(pattern)
        if re.fullmatch("[0-9a-f]{40}", address.revision):
            return address
        if (key := f"{address.repo}@{address.revision}") not in self._commits:
            self._commits[key] = address.commit()
            if self._lock:
                write(self._lock, to_json(self._commits))
        return replace(address, revision=self._commits[key])
