"""Say how many tokens to add: held-out figures for every size, as a page, a table and JSON."""

import logging
import operator
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.manifest import Manifest
from tokgraft.artifact.recipes import recipe_path
from tokgraft.config.groups import Method, Segmenter
from tokgraft.corpus import shards
from tokgraft.corpus.shards import Passage
from tokgraft.formats import stored
from tokgraft.learn.opening import advice
from tokgraft.learn.ranking import Ranking, Removal
from tokgraft.report.embeddings import embeddings_of
from tokgraft.report.models import judged
from tokgraft.report.page import render
from tokgraft.report.remarks import remarks
from tokgraft.report.summary import summarise, to_tsv
from tokgraft.report.sweep import Sweep, measure
from tokgraft.util.files import read_json, to_json, write
from tokgraft.util.forking import forked_map
from tokgraft.verify.measured import Measured

log = logging.getLogger("tokgraft")


def report(
    manifests: list[Path],
    largest: Path,
    original: Path,
    ranking: Path,
    heldout: Path,
    measured: Path,
    page: Path,
    summary: Path,
    figures: Path,
    name: str,
    segmenter: Segmenter,
    passages: bool = True,
    method: Method = "native",
    base_path: Path | None = None,
    config: dict[str, Any] | None = None,
    removals: Sequence[Path] = (),
    models: Sequence[Path] = (),
    segmented: Sequence[Path] = (),
    min_documents: int = 5,
    threads: int = 1,
) -> None:
    """`manifests` go from the smallest size up, and `largest` is the folder of the last.

    `models` are the `done` files of their checkpoints. On `segmented`, it tries what `boundaries: open` would save.
    """
    ranked, root = read_json(ranking, Ranking), manifests[0].parent.parent
    recipes = [read_json(recipe_path(root, read_json(path)), Manifest) for path in manifests]
    base, last = stored.load_base(original), recipes[-1]
    built = Artifact.load(largest)

    def on_heldout() -> Sweep:
        return measure(
            {recipe.size: recipe for recipe in recipes},
            {
                each.size: built.vocab if built.idmap.appends_only else stored.load(largest.with_name(str(each.size)))
                for each in recipes
            },
            base,
            [token.piece for token in ranked.tokens],
            shards.load(measured, Measured),
            shards.load(heldout, list[Passage]),
            segmenter,
        )

    steps: list[Any] = [partial(advice, segmented, base, last.asked, min_documents), on_heldout]
    advised, sweep = forked_map(operator.call, steps, threads if segmented and base and base.cost_of_opening else 1)
    sweep.manifests[last.size] = replace(last, notes=last.notes + advised)
    least_useful = [each for path in removals if sweep.mode == "trim" for each in read_json(path, list[Removal])]
    found = summarise(name, sweep, ranked, method, embeddings_of(base_path), least_useful)
    for remark in [*remarks(found), *advised]:
        log.warning("%s", remark)
    write(figures, to_json(found))
    write(summary, to_tsv(found))
    sizes = zip((recipe.size for recipe in recipes), models, strict=False)
    verdicts = {
        size: each for size, done in sizes if (each := judged(done.parent, largest.with_name(str(size)), passages))
    }
    write(page, render(found, sweep, built.idmap, passages, config or {}, verdicts).encode())
