"""The base, and the *stock* that is made from it: the tokenizer that new tokens are grafted on."""

import json
from pathlib import Path

from tokgraft.config.groups import BaseOptions, Method, Runtime, TrainerOptions
from tokgraft.errors import TokgraftError
from tokgraft.families import scratch
from tokgraft.families.presegment import CONFIG_KEY
from tokgraft.families.to_unigram import to_unigram
from tokgraft.families.vocab import Vocab
from tokgraft.formats import loading


def prepare(
    path: Path | None,
    options: BaseOptions | None,
    method: Method,
    open: bool,
    base_score: float,
    trainer: TrainerOptions | None,
    runtime: Runtime | None,
) -> tuple[Vocab | None, Vocab]:
    if path is None:
        return None, scratch.empty(trainer)
    read = loading.read(path, options, exact=method == "native", to_extend=True)
    if read.spec["model"].get("dropout") or read.whole_words:
        raise TokgraftError(f"{path} is a word model or encodes with dropout, and can't be extended. Use another base.")
    if read.config.get("split_chinese"):
        raise TokgraftError(f"{path} cuts text with jieba first (`split_chinese`), so no new token could be reached.")
    if (own := read.config.get(CONFIG_KEY)) and Runtime(**own) not in (runtime, Runtime()):
        raise TokgraftError(
            f"{path} segments text at run time, and its ids depend on that. Set `runtime: {json.dumps(own)}`."
        )
    if method == "unigram":
        return read, to_unigram(read, base_score)
    return read, (read.opened() if open else read).for_phrases()
