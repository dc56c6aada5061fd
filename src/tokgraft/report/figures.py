"""The figures of one tokenizer on one text: a row of `summary.tsv`, and a column of `tokgraft compare`."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np
from msgspec import Struct

from tokgraft.report.usage import TokenTexts, Usage

RARE = 5
"""A token with fewer uses than this, but some, is rare."""

LOSSY = 0.005
"""With this much more of its tokens unknown than another has, a tokenizer's count no longer compares with it."""


class Figures(Struct, frozen=True):
    """Shares and savings are fractions. What doesn't apply is None."""

    documents: int
    bytes: int
    tokens: int
    base_tokens: int | None
    savings: float | None
    bytes_per_token: float
    unknown_share: float
    byte_fallback_share: float
    straddle_share: float
    new_tokens: int | None
    rare_new_tokens: int | None
    unused_new_tokens: int | None


def figures(
    usage: Usage, vocabulary: TokenTexts, base: Usage | None = None, new: Sequence[int] | None = None
) -> Figures:
    """`new` lists the ids of the learned tokens."""
    tokens, uses = usage.tokens, usage.counts[list(new or ())]

    def per_token(count: SupportsFloat) -> float:
        return round(float(count) / tokens, 6) if tokens else 0.0

    return Figures(
        documents=usage.documents,
        bytes=usage.bytes,
        tokens=tokens,
        base_tokens=base.tokens if base else None,
        savings=round(1 - tokens / base.tokens, 6) if base and base.tokens else None,
        bytes_per_token=per_token(usage.bytes),
        unknown_share=per_token(usage.counts[vocabulary.unknown].sum()),
        byte_fallback_share=per_token(usage.counts[vocabulary.fallback].sum()),
        straddle_share=per_token(usage.straddling),
        new_tokens=None if new is None else len(new),
        rare_new_tokens=None if new is None else int(np.count_nonzero((uses > 0) & (uses < RARE))),
        unused_new_tokens=None if new is None else int(np.count_nonzero(uses == 0)),
    )


def is_lossy(one: Figures, others: Sequence[Figures]) -> bool:
    """Whether `one` owes part of its count to dropping text that one of the others keeps."""
    return one.unknown_share > min(other.unknown_share for other in others) + LOSSY


COLUMNS = {
    "tokens": ("Tokens", "{:,}"),
    "savings": ("Savings", "{:.1%}"),
    "bytes_per_token": ("Bytes per token", "{:.2f}"),
    "unknown_share": ("Unknown", "{:.2%}"),
    "byte_fallback_share": ("Byte fallback", "{:.2%}"),
    "straddle_share": ("Straddling", "{:.2%}"),
    "new_tokens": ("New tokens", "{:,}"),
    "rare_new_tokens": ("Rare", "{:,}"),
    "unused_new_tokens": ("Unused", "{:,}"),
}
"""The label and format of each figure that is shown to people."""


def shown(row: Figures) -> dict[str, str]:
    values = {key: getattr(row, key) for key in COLUMNS}
    return {label: "–" if values[key] is None else form.format(values[key]) for key, (label, form) in COLUMNS.items()}
