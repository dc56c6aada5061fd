"""Which family a tokenizer belongs to. A new family gets a line here."""

from tokgraft.errors import TokgraftError
from tokgraft.families import spm
from tokgraft.families.byte_level import ByteLevelBpe
from tokgraft.families.sentencepiece_bpe import SentencePieceBpe
from tokgraft.families.unigram import Unigram
from tokgraft.families.vocab import Json, Vocab, steps
from tokgraft.families.word_level import WordLevel
from tokgraft.families.wordpiece import WordPiece


def recognise(spec: Json, config: Json, proto: spm.Model | None = None) -> Vocab:
    """Wrap the contents of `tokenizer.json`, `tokenizer_config.json` and `tokenizer.model` in their family."""
    model = spec["model"]
    byte_level = any(step["type"] == "ByteLevel" for step in steps(spec["pre_tokenizer"]))
    affixed = model.get("end_of_word_suffix") or model.get("continuing_subword_prefix")
    match model["type"]:
        case "BPE" if not affixed:
            return (ByteLevelBpe if byte_level else SentencePieceBpe)(spec, config, proto)
        case "Unigram" if not byte_level:
            return Unigram(spec, config, proto)
        case "WordPiece":
            return WordPiece(spec, config, proto)
        case "WordLevel" if proto:
            return WordLevel(spec, config, proto)
    raise TokgraftError(
        f"This kind of {model['type']} tokenizer is not supported. Use a byte-level or SentencePiece BPE "
        "without word suffixes, a SentencePiece unigram or a WordPiece tokenizer."
    )
