"""A base's own encoders, on its own files. Nothing here rests on how tokgraft reads them."""

import json
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import regex
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from tokgraft.config.groups import BaseOptions
from tokgraft.families.byte_level import PATTERNS
from tokgraft.families.vocab import Vocab
from tokgraft.formats.layout import TEKKEN, is_hub_folder, main_file
from tokgraft.formats.nemo_archive import model_bytes
from tokgraft.formats.ranks import Ranks, read_ranks
from tokgraft.formats.raw_ids import model_file
from tokgraft.formats.sniffing import kind_of
from tokgraft.formats.tekken import is_tekken, read_tekken
from tokgraft.util.text import read_text

Answers = list[list[int] | None]
"""The ids of each text, or None where the encoder has no say."""


def by_own_encoders(path: Path, options: BaseOptions, base: Vocab, texts: Sequence[str]) -> dict[str, Answers]:
    """What each library makes of the texts, by its name. A list of tokens has no encoder."""
    file = path / "tokenizer.json" if is_hub_folder(path) else main_file(path)
    found = {}
    if model := model_file(path):
        found["SentencePiece"] = _by_sentencepiece(model, base, texts, renumbered=is_hub_folder(path))
    for each in filter(Path.is_file, dict.fromkeys([file, path / TEKKEN])):
        if kind_of(each) == "ranks" and (answers := _by_tiktoken(read_ranks(each, options), texts)):
            found["tiktoken"] = answers
        elif kind_of(each) == "json":
            content = "".join(read_text(each))
            if regex.search(r'"model"\s*:\s*\{', content):
                found["tokenizers"] = _by_tokenizers(Tokenizer.from_str(content), texts)
            elif is_tekken(parsed := json.loads(content)):
                found["tiktoken"] = _by_tiktoken(read_tekken(each, parsed), texts)
    return found


def _by_sentencepiece(file: Path, base: Vocab, texts: Sequence[str], renumbered: bool) -> Answers:
    """A folder's class may shift the model's ids, as fairseq did. Only transformers finds control tokens in text."""
    processor = SentencePieceProcessor(model_proto=model_bytes(file))
    encoded = processor.encode(list(texts), num_threads=1)
    if renumbered:
        ids = [base.ids.get(piece, -1) for piece in processor.id_to_piece(list(range(len(processor))))]
        encoded = [[ids[id] for id in each] for each in encoded]
    special = regex.compile(r"\L<tokens>|(?!)", tokens=[t for t in base.added if base.kind(t) == "special"] or ["\0"])
    return [None if special.search(text) else each for text, each in zip(texts, encoded, strict=True)]


def _by_tiktoken(read: Ranks, texts: Sequence[str]) -> Answers:
    import tiktoken

    if read.pattern is None:
        return []
    pattern, special = PATTERNS.get(read.pattern, read.pattern), read.special_tokens or {}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=read.ranks, special_tokens=special)
    composed = [unicodedata.normalize("NFC", text) for text in texts] if read.pattern == "qwen2" else texts
    return [encoding.encode(text, allowed_special="all") for text in composed]


def _by_tokenizers(backend: Tokenizer, texts: Sequence[str]) -> Answers:
    backend.no_truncation()
    backend.no_padding()
    return [each.ids for each in backend.encode_batch_fast(texts, add_special_tokens=False)]
