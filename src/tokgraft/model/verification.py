"""Load a finished checkpoint as its users will. A check that fails refuses it, and one that can't run says why."""

import importlib.util
import os
from pathlib import Path

from tokgraft.errors import TokgraftError, first_line
from tokgraft.families.probes import PROBES
from tokgraft.formats import stored
from tokgraft.formats.huggingface import auto_tokenizer
from tokgraft.model.architecture import is_quantised
from tokgraft.model.config_ids import PROCESSORS
from tokgraft.model.init_rows import Growth
from tokgraft.model.record import RUNNING, Checks
from tokgraft.model.source import ModelFiles


def verify(folder: Path, source: ModelFiles, built: Path, growth: Growth, documents: list[str]) -> Checks:
    """`built` is the tokenizer's own folder, which is verified already."""
    if source.is_archive:
        from tokgraft.model.nemo_weights import check_archive

        return check_archive(folder, stored.load(built).tokens)
    results = [check_ids(folder, built, documents), check_processor(folder, source.folder)]
    results.append(check_running(folder, source, growth))
    passed = [name for result in results for name in result.passed]
    return Checks(passed, {name: why for result in results for name, why in result.not_run.items()})


def check_ids(folder: Path, built: Path, documents: list[str]) -> Checks:
    """A model's config.json can make transformers choose a class that rebuilds the tokenizer."""
    auto, texts = auto_tokenizer(folder), [*PROBES, *documents]
    found, expected = (each(texts, verbose=False)["input_ids"] for each in (auto, auto_tokenizer(built)))
    if differing := [text for text, one, other in zip(texts, found, expected, strict=True) if one != other]:
        raise TokgraftError(
            f"Beside this model's config.json, transformers loads the tokenizer as {type(auto).__name__}, which "
            f"gives other ids for {differing[0][:120]!r}. No model was written. "
            "Use `boundaries: phrases` and `method: native`."
        )
    return Checks(["tokenizer_ids"], {})


def check_processor(folder: Path, base: Path) -> Checks:
    """A processor asks its tokenizer for tokens by name, such as the one that stands for a picture."""
    if not any(base.glob(PROCESSORS)):
        return Checks([], {"processor_loads": "the base has no processor"})
    if _processor_error(base):
        return Checks([], {"processor_loads": "the base's processor does not load here"})
    if error := _processor_error(folder):
        raise TokgraftError(
            f"The processor of {base} does not load with the new tokenizer ({error}). No model was written. "
            "Remove `checkpoint`, and use mapping.json."
        )
    return Checks(["processor_loads"], {})


def check_running(folder: Path, source: ModelFiles, growth: Growth) -> Checks:
    if importlib.util.find_spec("torch") is None:
        return Checks([], dict.fromkeys(RUNNING, "torch is not installed"))
    unpacked = 4 if is_quantised(source.model.config) else 1  # A CPU runs weights of 4 bits at 16.
    if 2 * unpacked * sum(tensor.size for tensor in source.tensors.values()) > _memory():
        return Checks([], dict.fromkeys(RUNNING, "the weights would fill more than half of the memory"))
    from tokgraft.model.trial import compare, load, load_base

    name = source.model.class_name
    return compare(lambda: load_base(source), lambda: load(folder, name), growth, source.model.place)


def _memory() -> int:
    """Bytes: what Slurm gave this job, or else the machine's."""
    given = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) << 20
    return given or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _processor_error(folder: Path) -> str:
    try:
        from transformers import AutoProcessor

        AutoProcessor.from_pretrained(folder, trust_remote_code=False, local_files_only=True)  # type: ignore[no-untyped-call]
    except Exception as error:  # transformers raises every kind.
        return f"{type(error).__name__}: {first_line(error)}"
    return ""
