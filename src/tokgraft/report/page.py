"""`report.html`: one page that needs nothing else."""

import json
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.recipes import public_settings
from tokgraft.report import chart, curve, embeddings, figures, quotes
from tokgraft.report.summary import Summary
from tokgraft.report.sweep import ALL, Sweep

_FOLDER = Path(__file__).parent


def render(summary: Summary, sweep: Sweep, idmap: IdMap, passages: bool) -> str:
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
        "ticks": chart.ticks,
        "shown": figures.shown,
        "plain": lambda value: json.dumps(value, ensure_ascii=False),
    }
    best, largest = summary.recommended, sweep.manifests[summary.sizes[-1].size]
    built = [
        curve.Point(row.new_tokens or 0, row.tokens, "measured") for row in (s.sources[ALL] for s in summary.sizes)
    ]
    others = largest.vocab_size - largest.obtained
    learned, sources = set(sweep.learned), summary.sizes[0].sources

    def parameters(added: int) -> int | None:
        return embeddings.parameters(summary.embeddings, others + added)

    return environment.get_template("page.html").render(
        summary=summary,
        best=best,
        manifests=sweep.manifests,
        largest=largest,
        settings=_without_folders(largest.settings) if passages else public_settings(largest.settings),
        labels={source: _without_folders(source) if passages else f"Source {n}" for n, source in enumerate(sources)},
        selected=min(summary.sizes, key=lambda size: abs(size.size - best.size)).size,
        built=built,
        chart=chart.Chart.around([*summary.curve, *built]),
        parameters=parameters,
        passages=[
            (
                sweep.base and quotes.passage(sweep.base, document, set()),
                {size: quotes.passage(run, document, learned) for size, run in sweep.sizes.items()},
            )
            for document in (quotes.choose_passages(sweep) if passages else ())
        ],
        data=_embedded(
            quotes.token_table(sweep, idmap)
            | {"curve": [(p.added, p.tokens, p.kind, parameters(p.added)) for p in summary.curve], "rare": figures.RARE}
        ),
        style=Markup((_FOLDER / "page.css").read_text("utf-8")),
        script=Markup((_FOLDER / "page.js").read_text("utf-8")),
        ALL=ALL,
        RARE=figures.RARE,
        WORTHWHILE=curve.WORTHWHILE,
    )


def _without_folders(value: Any) -> Any:
    """A path that leaves the working directory says where the user keeps things, so only its last name is shown."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return f"…/{Path(value).name}" if isinstance(value, str) and value.startswith(("/", "~", "../")) else value


def _embedded(data: object) -> Markup:
    """JSON that can't end the script element that holds it."""
    return Markup(msgspec.json.encode(data).replace(b"<", rb"\u003c").decode())
