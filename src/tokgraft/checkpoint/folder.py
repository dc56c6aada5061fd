"""Write a whole checkpoint from the base's files and a built tokenizer, without torch."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tokgraft import families
from tokgraft.checkpoint import settings
from tokgraft.checkpoint.options import CheckpointOptions, Rule
from tokgraft.checkpoint.rows import Growth, rules
from tokgraft.checkpoint.source import (
    COMPANIONS,
    GENERATION,
    HEAD,
    Source,
    architecture,
    check_untiable,
    is_causal,
    text_config,
)
from tokgraft.checkpoint.weights import Grown, write_tensors
from tokgraft.errors import TokgraftError
from tokgraft.families import Family
from tokgraft.families.family import Json
from tokgraft.files import read_folder, read_json, to_json, write_folder
from tokgraft.mapping import Mapping, Row
from tokgraft.text import read_object


def write_checkpoint(
    source: Source, folder: Path, target: Path, options: CheckpointOptions, texts: Sequence[str]
) -> Growth:
    """Make the new folder `target` hold the model of `source` with the tokenizer that was built in `folder`."""
    rows, tokenizer = read_rows(folder), families.load(folder)
    growth = Growth.of(tokenizer, rows, source.rows, options.multiple, texts)
    settings.check_unextended(source.config, growth.first, str(source.folder))
    _, input_rule, output_rule = layout(source, options)
    write_folder(target, read_folder(folder) | _configs(source, tokenizer, rows, growth.size, options.untie))
    _write_weights(source, growth, input_rule, output_rule, options.untie, target)
    return growth


def read_rows(folder: Path) -> list[Row]:
    if not (folder / "mapping.json").is_file():
        raise TokgraftError(f"{folder} has no mapping.json. Name a folder that tokgraft built: results/<name>/<size>.")
    rows: list[Row] = read_json(folder / "mapping.json", Mapping).rows
    return rows


def layout(source: Source, options: CheckpointOptions) -> tuple[bool, Rule, Rule]:
    """Whether the result is tied, and the rules for its input and output rows."""
    tied = source.tied
    if options.untie and not tied:
        raise TokgraftError(f"The head of {source.folder} is not tied to its embeddings. Remove `untie`.")
    if options.untie:
        check_untiable(source.config, architecture(source.config))
        tied = False
    return tied, *rules(options, tied, is_causal(source.config, architecture(source.config)))


def _configs(source: Source, tokenizer: Family, rows: Sequence[Row], size: int, untie: bool) -> dict[str, bytes]:
    """config.json and, if the base has one, generation_config.json. Without it, generation reads the first."""
    separate = (source.folder / GENERATION).is_file()
    generates = not separate and "Masked" not in architecture(source.config)
    config = {key: value for key, value in source.config.items() if key not in ("auto_map", "tokenizer_class")}
    text = config
    if config.get("text_config"):
        text = config["text_config"] = dict(text_config(config))
        stated = settings.token_ids(config, tokenizer, rows, generation=generates)
        config |= {key: value for key, value in stated.items() if key in config}
    text |= settings.token_ids(text, tokenizer, rows, generation=generates)
    for part in (config, text):
        part |= {key: size for key in ("vocab_size", "decoder_vocab_size") if part.get(key) == source.rows}
    config[settings.STAMP] = len(tokenizer.tokens)
    files: dict[str, Json] = {"config.json": config | ({"tie_word_embeddings": False} if untie else {})}
    if separate:
        generation = read_object(source.folder / GENERATION)
        files[GENERATION] = generation | settings.token_ids(generation, tokenizer, rows, generation=True)
    return {name: to_json(content) for name, content in files.items()}


def _write_weights(
    source: Source, growth: Growth, input_rule: Rule, output_rule: Rule, untie: bool, target: Path
) -> None:
    tensors = source.tensors
    plan = {name: (tensors[name], input_rule) for name in source.inputs}
    plan |= {name: (tensors[name], output_rule) for name in source.outputs + source.biases}
    if untie and not source.outputs:
        plan[HEAD] = tensors[source.inputs[0]], output_rule
    grown = {name: Grown(old, growth.first, growth.tail(old.open(), rule)) for name, (old, rule) in plan.items()}
    write_tensors(tensors, grown, target)
    for file in {file for pattern in COMPANIONS for file in source.folder.glob(pattern) if file.is_file()}:
        shutil.copyfile(file, target / file.name)
