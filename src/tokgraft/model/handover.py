"""What a trainer needs to know about a checkpoint."""

import os
from pathlib import Path
from typing import Any

from tokgraft.errors import TokgraftError
from tokgraft.model.architecture import HEAD, Layout
from tokgraft.model.edit import Edit
from tokgraft.model.record import FILE, Training, read_record


def training_of(edit: Edit, layout: Layout) -> Training | None:
    """A module goes by the end of its name, which is the same in the files and in the loaded model."""
    if not layout.inputs:
        return None
    head = None if edit.tied else (layout.outputs or [HEAD])[0].split(".")[-2]
    return Training(edit.growth.idmap.new_ids, layout.inputs[0].split(".")[-2], head)


def peft_config(folder: str | os.PathLike[str], **settings: Any) -> Any:
    """A `peft.LoraConfig` that trains the new rows of the checkpoint in `folder`, and adapts its linear layers.

    `settings` are more keywords for it, such as `r`.
    """
    from peft import LoraConfig

    record = read_record(Path(folder))
    if record is None or record.training is None:
        raise TokgraftError(
            f"{Path(folder, FILE)} is missing, or names no modules. Name a results/<name>/<size>/model "
            "that this release has built."
        )
    training = record.training
    rows = dict.fromkeys(filter(None, (training.embeddings, training.head)), training.new_ids)
    return LoraConfig(
        **{"target_modules": "all-linear", "trainable_token_indices": rows if training.new_ids else None} | settings
    )
