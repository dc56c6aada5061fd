"""`report.html`: one page that needs nothing else."""

import functools
import re
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup, escape

from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.recipes import public_settings
from tokgraft.report import chart, curve, embeddings, figures, quotes
from tokgraft.report.models import Judged
from tokgraft.report.removal import OTHER_TOKENS, TOLERATED
from tokgraft.report.settings import config_text, input_hashes, without_folders
from tokgraft.report.summary import Summary
from tokgraft.report.sweep import ALL, Sweep

_FOLDER = Path(__file__).parent


@functools.cache
def template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "n": "{:,}".format,
        "percent": "{:.1%}".format,
        "short": chart.short,
        "with_code": lambda text: Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text)))),
        "ticks": chart.ticks,
        "shown": figures.shown,
        "signed": lambda number: "+" * (number > 0) + chart.short(number),
    }
    return environment.get_template("page.html")


def render(
    summary: Summary, sweep: Sweep, idmap: IdMap, passages: bool, config: dict[str, Any], models: dict[int, Judged]
) -> str:
    best, largest = summary.recommended, sweep.manifests[summary.sizes[-1].size]
    built, trims = sweep.points(), summary.mode == "trim"
    others = len(sweep.base.vocabulary.texts) if sweep.base and trims else largest.vocab_size - largest.obtained
    dots = [curve.Point(0, summary.base[ALL].tokens, "measured")] if summary.base and not summary.base_is_lossy else []
    plot = chart.Chart.around([*summary.curve, *built, *dots], others if trims or not sweep.base else 0)
    sources, pasted = summary.sizes[0].sources, config_text(config, largest, passages)

    def parameters(added: int) -> int | None:
        """The base itself adds none, though a size without learned tokens may have special ones."""
        return embeddings.parameters(summary.embeddings, others + added, summary.mode) if added else 0

    return template().render(
        summary=summary,
        best=best,
        models=models,
        best_added=best.size - others if trims else best.new_tokens,
        manifests=sweep.manifests,
        largest=largest,
        settings=without_folders(largest.settings) if passages else public_settings(largest.settings),
        config=pasted,
        hashes=input_hashes(largest, pasted),
        labels={source: without_folders(source) if passages else f"Source {n}" for n, source in enumerate(sources)},
        selected=min(summary.sizes, key=lambda size: abs(size.size - best.size)).size,
        built=built,
        chart=plot,
        parameters=parameters,
        passages=[
            (
                sweep.base and quotes.passage(sweep.base, document, set()),
                {size: quotes.passage(run, document, set(sweep.learned_in(size))) for size, run in sweep.sizes.items()},
            )
            for document in (quotes.choose_passages(sweep) if passages else ())
        ],
        data=_embedded(
            quotes.token_table(sweep, idmap)
            | {
                "curve": [(p.added + plot.offset, p.tokens, p.kind, parameters(p.added)) for p in summary.curve],
                "rare": figures.RARE,
            }
        ),
        style=Markup((_FOLDER / "page.css").read_text("utf-8")),
        script=Markup((_FOLDER / "page.js").read_text("utf-8")),
        ALL=ALL,
        TOLERATED=TOLERATED,
        OTHER_TOKENS=OTHER_TOKENS,
        RARE=figures.RARE,
        WORTHWHILE=curve.WORTHWHILE,
    )


def _embedded(data: object) -> Markup:
    """JSON that can't end the script element that holds it."""
    return Markup(msgspec.json.encode(data).replace(b"<", rb"\u003c").decode())
