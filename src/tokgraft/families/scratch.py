"""The empty tokenizer that a build from scratch starts with, and the trainer options that shape it."""

from typing import Any

from tokgraft.config.groups import TrainerOptions
from tokgraft.config.trainer_options import LAYOUT, with_defaults
from tokgraft.families import spm
from tokgraft.families.from_spm import from_spm
from tokgraft.families.vocab import Vocab


def empty(trainer: TrainerOptions | None) -> Vocab:
    """SentencePiece lays out the unknown, control and byte pieces. Of ordinary ones only `▁` is kept."""
    options: dict[str, Any] = with_defaults(trainer or {})
    layout = {key: value for key, value in options.items() if key in LAYOUT}
    model = spm.train(
        ["a a"], **layout, model_type="char", use_all_vocab=True, vocab_size=1_000_000, hard_vocab_limit=False
    )
    model.trainer_spec.model_type = spm.TrainerSpec.ModelType.Value(options["model_type"].upper())
    model.trainer_spec.ClearField("use_all_vocab")
    pieces = [piece for piece in spm.pieces_of(model) if piece[2] != spm.NORMAL]
    if options["model_type"] != "word":
        pieces.append((spm.SPACE, -4.0, spm.NORMAL))
    return from_spm(spm.with_pieces(model, pieces))
