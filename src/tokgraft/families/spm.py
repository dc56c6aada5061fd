"""SentencePiece's model file."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sentencepiece
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2

from tokgraft.errors import TokgraftError

Model = Any
Piece = tuple[str, float, int]
"""A piece's text, score and type."""

TrainerSpec = sentencepiece_model_pb2.TrainerSpec  # type: ignore[attr-defined]
NormalizerSpec = sentencepiece_model_pb2.NormalizerSpec  # type: ignore[attr-defined]
ModelProto = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE, WORD, CHAR = range(1, 5)
SPACE = "▁"
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
ROLES = ("unk", "bos", "eos", "pad")
_ESCAPES = {ord(character): BYTES[ord(character)] for character in "\t\n\r"}
"""In a list of pieces, tabs and line ends are written as bytes."""

VERBATIM = {
    "input_format": "tsv",
    "normalization_rule_name": "identity",
    "add_dummy_prefix": False,
    "remove_extra_whitespaces": False,
    "bos_id": -1,
    "eos_id": -1,
    "hard_vocab_limit": False,
    "max_sentence_length": 1 << 20,
}
"""Trainer options for lines of text, a tab and a count, all taken exactly as they are."""

sentencepiece.set_min_log_level(2)


def parse(path: Path, data: bytes | None = None) -> Model:
    """`data` is the model, if the file only holds it."""
    try:
        model = ModelProto.FromString(path.read_bytes() if data is None else data)
    except DecodeError:
        model = ModelProto()
    if not model.pieces:
        raise TokgraftError(
            f"{path} is not a SentencePiece model. If it is truncated or a Git LFS pointer, fetch it again."
        )
    return model


def without_paths(model: Model) -> Model:
    """The trainer stores the names of the files that it read and wrote."""
    result = extended(model, [])
    for field in ("input", "model_prefix", "seed_sentencepieces_file"):
        result.trainer_spec.ClearField(field)
    for spec in ("normalizer_spec", "denormalizer_spec"):
        if result.HasField(spec):
            getattr(result, spec).ClearField("normalization_rule_tsv")
    return result


def processor(model: Model) -> sentencepiece.SentencePieceProcessor:
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    except (RuntimeError, ValueError) as error:
        raise TokgraftError(f"SentencePiece can't load the model: {error}") from None


def new(model_type: int, pieces: Iterable[Piece], normalizer: Any = None) -> Model:
    """A model of these pieces. Without a normaliser it takes text exactly as it comes."""
    normalizer = normalizer or NormalizerSpec(name="identity", add_dummy_prefix=False, remove_extra_whitespaces=False)
    model = extended(ModelProto(trainer_spec=TrainerSpec(model_type=model_type), normalizer_spec=normalizer), pieces)
    model.trainer_spec.byte_fallback = any(piece.type == BYTE for piece in model.pieces)
    return model


def pieces_of(model: Model) -> list[Piece]:
    return [(piece.piece, piece.score, piece.type) for piece in model.pieces]


def extended(model: Model, pieces: Iterable[Piece]) -> Model:
    result = ModelProto()
    result.CopyFrom(model)
    result.DiscardUnknownFields()  # Among them are self-test samples, which older releases hold a model to.
    add = result.pieces.add
    for piece, score, kind in pieces:
        add(piece=piece, score=score, type=kind)
    result.trainer_spec.vocab_size = len(result.pieces)
    return result


def with_pieces(model: Model, pieces: Iterable[Piece], roles: dict[str, str] | None = None) -> Model:
    """Replace the pieces, and point the ids of the unknown, BOS, EOS and padding tokens at their new places."""
    result = extended(ModelProto(trainer_spec=model.trainer_spec, normalizer_spec=model.normalizer_spec), pieces)
    ids = {piece.piece: id for id, piece in enumerate(result.pieces) if piece.type != NORMAL}
    for role in ROLES:
        name = (roles or {}).get(role) or getattr(model.trainer_spec, f"{role}_piece")
        setattr(result.trainer_spec, f"{role}_piece", name)
        setattr(result.trainer_spec, f"{role}_id", ids.get(name, -1))
    return result


def reordered(model: Model, ids: Iterable[int]) -> Model:
    return with_pieces(model, ((piece.piece, piece.score, piece.type) for piece in map(model.pieces.__getitem__, ids)))


def train(lines: Iterable[str], **options: Any) -> Model:
    """Train in memory, so that no path gets into the model."""
    written = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=written, minloglevel=2, **options
        )
    except (RuntimeError, ValueError) as error:
        raise TokgraftError(f"SentencePiece's trainer refused: {error} Check the `trainer` settings.") from None
    return ModelProto.FromString(written.getvalue())


def vocab_file(model: Model) -> bytes:
    """The readable `.vocab` list."""
    return "".join([f"{_escaped(piece.piece)}\t{piece.score:g}\n" for piece in model.pieces]).encode()


def nemo_file(model: Model) -> bytes:
    """NeMo's `vocab.txt`, which leaves out the unknown piece and control and user-defined symbols."""
    pieces = (piece.piece for piece in model.pieces if piece.type not in (UNKNOWN, CONTROL, USER_DEFINED))
    return nemo_lines(map(_escaped, pieces))


def _escaped(piece: str) -> str:
    return piece if piece.isprintable() else piece.translate(_ESCAPES)


def nemo_lines(pieces: Iterable[str]) -> bytes:
    """Word starts are bare, and the rest follow `##`."""
    return "".join([f"{piece[1:] or piece}\n" if piece[0] == SPACE else f"##{piece}\n" for piece in pieces]).encode()
