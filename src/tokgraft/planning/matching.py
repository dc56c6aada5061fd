"""Which files each entry of the config stands for, so that every entry and every key of it counts."""

import glob
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tokgraft.artifact.versions import RESULTS
from tokgraft.config.sources import Column, Source
from tokgraft.corpus.hub_data import is_remote, shown
from tokgraft.corpus.kinds import data_among, extension, is_binary, kind_of, left_out
from tokgraft.corpus.readers import check_keys, format_of, read_documents
from tokgraft.errors import TokgraftError
from tokgraft.planning.pins import Pins


@dataclass(frozen=True)
class Entry:
    source: Source
    files: dict[Path, Path]
    """Each file as it is named, under its real path."""
    names_a_file: bool

    def is_within(self, other: Entry) -> bool:
        if self.names_a_file or other.names_a_file:
            return not other.names_a_file
        return self.files.keys() < other.files.keys()


def match(key: str, sources: Iterable[Source], notes: list[str], pins: Pins) -> list[tuple[Path, Source]]:
    """Each file with the way to read it: once, or once for each column. What is left out goes to `notes`."""
    claims: dict[Path, list[Entry]] = defaultdict(list)
    others: dict[Path, Path] = {}
    done: set[Source] = set()
    for source in sources:
        if source in done:
            notes.append(f"`{key}` lists {source.path} twice. It is read once.")
            continue
        done.add(source)
        files = pins.files(source.path) if is_remote(source.path) else _expand(key, source.path)
        named = files == [pins.path(source.path)]
        kept = files if named else _data(key, source.path, files)
        entry = Entry(source, {file.resolve(): file for file in kept}, named)
        check_keys(source.path, source, (format_of(file, source) for file in kept), f"{key}: ")
        others |= {file.resolve(): file for file in set(files).difference(kept)}
        for place in entry.files:
            claims[place].append(entry)
    if names := sorted(shown(file) for place, file in others.items() if place not in claims):
        notes.append(f"{left_out(f'`{key}`', names)} To use a file of text or data among them, list it by its name.")
    return [
        (each.files[place], each.source) for place, rivals in claims.items() for each in _settle(key, place, rivals)
    ]


def column_of(path: Path, source: Source) -> Column | None:
    return None if format_of(path, source) == "text" else source.column


def _data(key: str, pattern: str, files: list[Path]) -> list[Path]:
    """A glob that matches nothing but paperwork asks for it. A data set on the hub also holds scripts and notes."""
    remote = is_remote(pattern)
    tables = [file for file in files if not remote or kind_of(file.name) or extension(file.name) in ("txt", "")]
    if kept := data_among(tables):
        return kept
    if glob.has_magic(pattern) and not (Path(pattern).expanduser().is_dir() or any(is_binary(f.name) for f in files)):
        return files
    raise TokgraftError(
        f"{key}: {pattern} holds no text data, only files such as {shown(files[0])}. "
        "Check the path, or list a file by name."
    )


def _settle(key: str, place: Path, rivals: list[Entry]) -> list[Entry]:
    """The narrowest entry says how to read a file. A wider one still counts if it asks for another column."""
    if len(rivals) == 1:
        return rivals
    chosen: dict[Column | None, Entry] = {}
    for entry in sorted(rivals, key=lambda entry: (not entry.names_a_file, len(entry.files))):
        column = column_of(entry.files[place], entry.source)
        overruled = any(other.is_within(entry) for other in chosen.values())
        if overruled and (column is None or None in chosen or not _asks_for_more(place, entry.source)):
            continue
        other = chosen.setdefault(column, entry)
        if not other.is_within(entry) and replace(other.source, path="") != replace(entry.source, path=""):
            raise TokgraftError(
                f"{key}: the entries {other.source.path} and {entry.source.path} both cover {entry.files[place]}, "
                "with different settings. Keep one entry for that file."
            )
    return list(chosen.values())


def _asks_for_more(path: Path, source: Source) -> bool:
    """A column that was named must be there. The default one is read only if it is."""
    try:
        return source.column != Source.column or any(read_documents(path, source))
    except TokgraftError:
        return False


def _expand(key: str, pattern: str) -> list[Path]:
    named = Path(pattern).expanduser()
    files = []
    for path in [named] if named.exists() else map(Path, sorted(glob.glob(str(named), recursive=True))):
        inside = sorted(glob.glob("**", root_dir=path, recursive=True)) if path.is_dir() else [""]
        files += [file for name in inside if not (file := path / name).is_dir()]
    results = RESULTS.absolute()
    if not named.absolute().is_relative_to(results):
        files = [file for file in files if not file.absolute().is_relative_to(results)]
    if not files:
        raise TokgraftError(f"{key}: no file matches {pattern}. Check the path; it starts from {Path.cwd()}.")
    if special := next((file for file in files if not file.is_file()), None):
        raise TokgraftError(f"{key}: {special} is a pipe, a device or a broken link. Name an ordinary file.")
    return files
