"""CTC models and transducers. Their *blank*, the output for "no token here", follows the tokens and must stay there."""

from dataclasses import replace

import numpy as np

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions, Rule
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json
from tokgraft.model.architecture import NEMO, Layout
from tokgraft.model.init_rows import USUAL_SHARE, Growth


def rules(options: CheckpointOptions, place: str) -> tuple[Rule, Rule]:
    """A token is written when its first sound is heard, and what follows it depends on its last."""
    for name in ("untie", "multiple", "output", "writes"):
        if getattr(options, name) != getattr(CheckpointOptions, name) and (name, options.untie) != ("untie", False):
            raise TokgraftError(f"{place} is a speech model, whose outputs have a fixed layout. Remove `{name}`.")
    return "last" if options.input == "auto" else options.input, "first"


def with_blank(growth: Growth, layout: Layout, config: Json, built: Artifact, place: str) -> Growth:
    """The rows after the tokens move as one block. In transformers the blank is the last token, and NeMo's is none."""
    idmap, size = growth.idmap, len(growth.idmap.kept)
    if idmap.base_size != layout.rows:
        raise TokgraftError(
            f"The base's tokenizer has {idmap.base_size:,} ids and {place} has rows for {layout.rows:,}. "
            "Use the model that this tokenizer belongs to."
        )
    blank = config.get("blank_token_id", config.get("pad_token_id"))
    if config["model_type"] != NEMO and not (blank == idmap.kept[-1] == layout.rows - 1 and built.vocab.blank):
        raise TokgraftError(
            f"The blank of {place} must be the last id of its tokenizer, a ParakeetTokenizer, and it is id {blank}. "
            "Remove `checkpoint`, and use mapping.json."
        )
    # Every new output keeps some distance from its first part, with which it would otherwise tie.
    shares = np.minimum(growth.shares, USUAL_SHARE)
    return replace(growth, shares=shares, spare={layout.rows + at: size + at for at in range(layout.tail)})
