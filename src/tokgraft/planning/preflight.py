"""What can be refused before any job runs: a model that can't be extended, and a size that can't be reached."""

import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokgraft.config.groups import CheckpointOptions
from tokgraft.errors import TokgraftError
from tokgraft.families import classes
from tokgraft.formats import hub
from tokgraft.formats.sniffing import is_archive
from tokgraft.model.config_ids import CONFIG, GENERATION, PROCESSORS, used_in
from tokgraft.util.text import read_settings

if TYPE_CHECKING:
    from tokgraft.planning.plan import Plan


def check_model(plan: Plan) -> list[str]:
    """Refuse a `checkpoint` that can't work. Return what identifies the model: its commit, or its files' digests."""
    options, folder, inputs = plan.config.checkpoint, plan.base, plan.inputs
    if options is None or folder is None:
        return []
    if options.calibrate:
        from tokgraft.model.architecture import NEMO, check_calibration

        check_calibration({"model_type": NEMO} if is_archive(folder) else _settings(folder), plan.config.base or "")
    if options.calibrate and importlib.util.find_spec("torch") is None:
        raise TokgraftError("`calibrate` needs torch. Run `pip install 'tokgraft[calibrate]'`, or remove it.")
    if is_archive(folder):
        from tokgraft.model.source import read_source

        plan.from_stock(options, lambda: read_source(folder).model.rules(options))
        return plan.base_digests
    from tokgraft.model.companions import companions

    # The files of a hub commit never change, though they may be cleared from the cache.
    local = [] if plan.revision else sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")])
    key = options, [(file.name, inputs.digest(file)) for file in local]
    names = plan.from_stock(key, lambda: _check(plan, folder, options))
    if not all((folder / name).is_file() for name in names):
        names = _check(plan, folder, options)
    if plan.revision:
        return [plan.revision]
    return [inputs.file(folder / name) for name in sorted({*names, *companions(folder)})]


def _check(plan: Plan, folder: Path, options: CheckpointOptions) -> list[str]:
    """Refuse what can't work, from the cheapest check to the dearest. Return the names of the model's files."""
    from tokgraft.model import companions, safetensors_io, source

    config = source.read_config(folder)
    _check_loading(plan, folder, config)
    if plan.revision and plan.config.base:
        hub.download(plan.config.base, plan.revision, [safetensors_io.INDEX, GENERATION, *companions.HUB_PATTERNS])
        if modules := companions.module_files(folder):
            hub.download(plan.config.base, plan.revision, modules)
        if absent := [name for name in safetensors_io.shard_names(folder) if not (folder / name).is_file()]:
            print(f"tokgraft: fetching the weights of {plan.config.base}", file=sys.stderr)
            hub.download(plan.config.base, plan.revision, absent)
    source.read_source(folder).model.rules(options)
    configs = [name for name in (CONFIG, GENERATION) if (folder / name).is_file()]
    return [*safetensors_io.shard_names(folder), *configs, *companions.companions(folder, bool(plan.revision))]


def _check_loading(plan: Plan, folder: Path, config: dict[str, Any]) -> None:
    """No token is learned yet, so ids would hide what the cuts of a few texts show."""
    from tokgraft.families.probes import PROSE
    from tokgraft.formats.huggingface import auto_tokenizer
    from tokgraft.model.architecture import traits
    from tokgraft.util.files import write_folder

    tokenizer, model_type = plan.load_stock(), config.get("model_type")
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(Path(scratch, "model"), tokenizer.files() | {"config.json": (folder / "config.json").read_bytes()})
        auto = auto_tokenizer(Path(scratch, "model"))
    from transformers import CONFIG_MAPPING

    if model_type not in CONFIG_MAPPING:
        raise TokgraftError(
            f"transformers does not know the model type {model_type!r} of {folder}, and remote code is never used. "
            "Upgrade transformers, or remove `checkpoint`."
        )
    if (
        # A checkpoint must be right on transformers 5 too, if it is built with 4.
        (traits(config).rebuilds_tokenizer and (plan.config.boundaries == "open" or plan.config.method == "unigram"))
        or not tokenizer.cuts_like(auto.backend_tokenizer, PROSE)
    ):
        raise TokgraftError(
            f"Beside a config.json of type {model_type}, transformers 5 puts its own pre-tokenizer and model in place "
            "of those in tokenizer.json, so the checkpoint would get other ids than were built. "
            "Use `boundaries: phrases` and `method: native`, or remove `checkpoint`."
        )


def check_removal(plan: Plan) -> tuple[str, ...]:
    """Refuse a size below what must stay, and a token that can't be replaced. Return the tokens not to rank."""
    config = plan.config
    if plan.base and (config.mode != "replace" or config.specials):
        classes.check_resizable(_settings(plan.base))
    if config.mode == "add" and not config.replaced:
        return ()
    key = config.mode, config.appended_specials, config.replaced, plan.protect, plan.terms, plan.chat_template
    size, fewest, specials, used = plan.from_stock(
        (key, plan.revision or _used_by_model(plan)), lambda: _what_stays(plan)
    )
    if config.mode == "replace" and config.sizes[-1] + specials > size - fewest:
        raise TokgraftError(
            f"new_tokens: {fewest:,} of the base's {size:,} tokens must stay, so at most "
            f"{max(size - fewest - specials, 0):,} can be replaced. Ask for fewer, or use `mode: add`."
        )
    fewest += specials + config.within_trim
    if config.mode == "trim" and not fewest <= config.sizes[0] <= config.sizes[-1] <= size:
        raise TokgraftError(
            f"vocab_size: it must be from {fewest:,} to the base's {size:,}. The fewest are the special, byte and "
            "protected tokens, what the chat template needs, and the new tokens."
        )
    return (*config.replaced, *used)


def has_blank(base: Path) -> bool:
    """Whether the base is a CTC model's or a transducer's, as `Vocab.transcribes` says once it is loaded."""
    return is_archive(base) or classes.transcribes(_settings(base))


def _settings(base: Path) -> dict[str, Any]:
    """Of a folder's model and its tokenizer."""
    return read_settings(base / CONFIG) | read_settings(base / "tokenizer_config.json") if base.is_dir() else {}


def _used_by_model(plan: Plan) -> list[int]:
    """The ids that the settings of the base's model hold. They stay, since a model may be fitted later."""
    if plan.revision and plan.config.base:
        hub.download(plan.config.base, plan.revision, [CONFIG, GENERATION, PROCESSORS])
    return sorted(used_in(plan.base)) if plan.base and plan.base.is_dir() else []


def _what_stays(plan: Plan) -> tuple[int, int, int, list[str]]:
    """The base's size, how many of its tokens must stay, how many special tokens need an id, and the model's tokens."""
    from tokgraft.corpus.readers import read_all
    from tokgraft.families.removing import check_replaceable, staying

    config, stock = plan.config, plan.load_stock()
    stock = stock.configured(chat_template=plan.chat_template) if plan.chat_template else stock
    used = [stock.tokens[id] for id in _used_by_model(plan) if id < len(stock.tokens)]
    for token in config.replaced:
        check_replaceable(stock, token)
        if token in used:
            raise TokgraftError(f"`replaces`: the model's settings use the id of {token!r}. Name an unused token.")
    stay = staying(stock, [*read_all(plan.protect), *plan.terms], config.mode == "replace", [*config.replaced, *used])
    return len(stock.tokens), len(stay), len(set(config.appended_specials) - stock.ids.keys()), used
