"""Check the promises on the finished folders, through the real loaders."""

import logging
import operator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tokgraft.artifact.folder import has_version
from tokgraft.artifact.manifest import Verdict
from tokgraft.artifact.versions import version_in
from tokgraft.config.groups import BaseOptions, Method, Mode, Runtime
from tokgraft.config.sources import InputFile
from tokgraft.corpus import shards
from tokgraft.corpus.readers import read_all
from tokgraft.errors import TokgraftError
from tokgraft.formats import stored
from tokgraft.formats.huggingface import auto_class
from tokgraft.util.files import read_json, to_json, write
from tokgraft.util.forking import forked_map
from tokgraft.verify.baseline import Baseline, baseline_of
from tokgraft.verify.measured import Measured
from tokgraft.verify.sweep import SweepChecks, nested, raise_if_broken

log = logging.getLogger("tokgraft")


def verify(
    folders: list[Path],
    original: Path,
    stock: Path,
    heldout: Path,
    verdicts: Path,
    measured: Path,
    sizes: list[int],
    expect: dict[int, str] | None = None,
    total: bool = False,
    method: Method = "native",
    specials: tuple[str, ...] = (),
    required_terms: tuple[str, ...] = (),
    protect: tuple[InputFile, ...] = (),
    runtime: Runtime | None = None,
    threads: int = 1,
    base_path: Path | None = None,
    base_options: BaseOptions | None = None,
    changed: tuple[str, ...] = (),
    mode: Mode = "add",
    within: int = 0,
    replaced: tuple[str, ...] = (),
    baseline: Path | None = None,
) -> None:
    """One job checks the whole sweep, so that the base is read only once.

    `changed` names what the config asks to differ from the base, as `behaviour.observe` does. Without the file of
    the `baseline` stage, it does that work too.
    """
    for size, version in (expect or {}).items():
        _check_version(folders[sizes.index(size)], size, version)
    ground, base = stored.load_stock(stock), stored.load_base(original)
    if baseline:
        truth = read_json(baseline, Baseline)
    else:
        truth = baseline_of(base, ground, heldout, specials, runtime, base_path, base_options)
    log.info("checking the promises on %s held-out documents", f"{truth.documents:,}")
    auto_class()
    if base and (protect or mode != "add" or base.scoring):
        _ = base.backend  # Every size will ask for it.

    sweep = SweepChecks(base, ground, truth, read_all(protect), method, specials, required_terms, mode, replaced)
    tasks: list[Any] = [partial(task, folder) for task in (sweep.load, sweep.check) for folder in folders]
    done = forked_map(operator.call, tasks, threads)
    loaded, checked = done[: len(folders)], done[len(folders) :]

    found: dict[int, Verdict] = {}
    smaller = None
    for size, each, auto in zip(sizes, checked, loaded, strict=True):
        findings = [*each.verdict.findings, *sweep.against(each, auto, changed), nested(each.learned, smaller, mode)]
        raise_if_broken(findings, size)
        asked = within if mode == "trim" else size - (each.verdict.vocab_size - each.verdict.obtained if total else 0)
        findings.sort(key=lambda finding: finding.promise)
        found[size], smaller = replace(each.verdict, asked=asked, findings=findings), each.learned
    if truth.differences and not checked[0].has_class:
        log.warning(
            "This release of transformers gives the base other ids than its own files do, on %d of %d texts. "
            "The result has the ids of the files.",
            len(truth.differences),
            len(truth.sample),
        )
    ids = {size: each.heldout for size, each in zip(sizes, checked, strict=True)}
    shards.save(measured, Measured(truth.heldout, ids))
    write(verdicts, to_json(found))


def _check_version(folder: Path, size: int, expected: str) -> None:
    if not has_version(folder, expected):
        raise TokgraftError(
            f"Size {size} came out as version {version_in(folder)}, where {expected} was expected, so its ids may "
            "differ. Nothing was published. Use the inputs, settings, tokgraft and libraries that its manifest names."
        )
