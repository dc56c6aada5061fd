"""One text, as the base and the new tokenizer cut it."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.names import MANIFEST
from tokgraft.artifact.recipes import find_recipe
from tokgraft.artifact.versions import RESULTS
from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError
from tokgraft.families.codec import Codec
from tokgraft.families.vocab import Vocab
from tokgraft.formats import hub, loading
from tokgraft.util.files import read_json
from tokgraft.util.spelling import readable

_OLD, _NEW = ("30;47", "30;46"), ("30;42", "30;102")
"""Backgrounds, which alternate so that neighbours stand apart."""


def base_of(folder: Path) -> Vocab | None:
    """The base that the manifest names, if there is one."""
    manifest = read_json(folder / MANIFEST) if (folder / MANIFEST).is_file() else {}
    if "settings" not in manifest or not manifest["first_new_id"]:
        return None
    manifest = find_recipe(folder / MANIFEST) or manifest
    if not (name := manifest["settings"].get("base")):
        raise TokgraftError(f"{folder} has left its results, which say where its base is. Name the base with --base.")
    # Relative paths start where the build ran, which is the folder that holds results/.
    start = next((each.parent for each in folder.absolute().parents if each.name == RESULTS.name), Path())
    given = manifest["settings"].get("base_options", {})
    options = msgspec.convert(given, BaseOptions, dec_hook=lambda _, path: start / path)
    try:
        path = hub.locate(str(start / name) if (start / name).exists() else name, manifest["base_revision"])
        file = path / "tokenizer.json"  # Reading it alone spares the import of transformers.
        return loading.read(file if file.is_file() else path, options)
    except TokgraftError as error:
        raise TokgraftError(f"{error} If the base has moved, name it with --base.") from None


def compare(text: str, tokenizer: Vocab, base: Vocab | None, colour: bool, with_ids: bool) -> Iterator[str]:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise TokgraftError("The text is not UTF-8. Check the terminal's encoding.") from None
    origin = base or tokenizer
    idmap = IdMap.found(tokenizer, origin) or IdMap.appending(len(origin.tokens), len(tokenizer.tokens))
    counts = []
    for label, vocab in [("base", base), ("new", tokenizer)] if base else [("text", tokenizer)]:
        ids = Codec(vocab).encode([text])[0]
        counts.append(len(ids))
        shown = [readable(vocab.text(vocab.tokens[id])).replace(" ", "▁") for id in ids]
        if colour:
            styles = [(_NEW if vocab is tokenizer and idmap.is_new(id) else _OLD)[at % 2] for at, id in enumerate(ids)]
            shown = [f"\033[{style}m{each}\033[0m" for style, each in zip(styles, shown, strict=True)]
        line = ("" if colour else "|").join(shown)
        yield f"{label:<4} {len(ids):>4} {'token ' if len(ids) == 1 else 'tokens'}  {line}"
        if with_ids:
            yield " " * 18 + " ".join(map(str, ids))
    if base and counts[0] != counts[1] and counts[0]:
        yield f"{abs(counts[1] / counts[0] - 1):.0%} {'fewer' if counts[1] < counts[0] else 'more'} tokens"
