"""Encode records for training, on several cores, into one Parquet file."""

import itertools
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import parquet

from tokgraft.corpus.chats import Chat
from tokgraft.corpus.records import Record
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.util.files import replacing

SCHEMA = pyarrow.schema({"input_ids": pyarrow.list_(pyarrow.int32())})

Encoder = Callable[[list[str]], list[list[int]]]
Renderer = Callable[[Chat], str]
Item = tuple[str, Record]
"""A record, after the place that a message would name."""
Encoded = tuple[NDArray[np.int32], NDArray[np.int32]]
"""Where each row starts and the last one ends, and the rows' ids end to end."""

_BATCH = 250_000
"""Characters that a process takes at a time."""
_GROUP = 2_000_000
"""Ids in a row group, which a reader holds in memory."""
_USUAL_ROLES = ("system", "user", "assistant", "tool")
"""A template may rewrite what these say. Many pass over any other role in silence."""

_work: tuple[Encoder, Renderer | None]


def write_ids(
    output: Path, items: Iterable[Item], encode: Encoder, render: Renderer | None, workers: int
) -> tuple[int, int]:
    """Write a row for each record, in order. Gives the numbers of rows and of ids."""
    rows = ids = 0
    with replacing(output) as temporary, parquet.ParquetWriter(temporary, SCHEMA, compression="zstd") as writer:
        group, size = [], 0
        for offsets, values in _in_parallel(_batches(items), encode, render, workers):
            group.append(pyarrow.record_batch([pyarrow.ListArray.from_arrays(offsets, values)], schema=SCHEMA))
            rows, ids, size = rows + len(offsets) - 1, ids + len(values), size + len(values)
            if size >= _GROUP:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, size = [], 0
        if not rows:
            raise TokgraftError("The files hold no text. Check them and --column.")
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))
    return rows, ids


def holds_ids(path: Path) -> bool:
    try:
        return bool(parquet.read_schema(path).names == SCHEMA.names)
    except pyarrow.ArrowException, OSError:
        return False


def chat_renderer(vocab: Vocab) -> Renderer:
    """transformers' own rendering, since that is what the model will see in use."""
    if not vocab.config.get("chat_template"):
        raise TokgraftError("This tokenizer has no chat template. Build it with `chat_template`, or use --eos.")
    from tokgraft.use.tokenizer import Tokenizer

    tokenizer = Tokenizer(vocab)

    def render(chat: Chat) -> str:
        text: str = tokenizer.apply_chat_template(chat.messages, tools=chat.tools, tokenize=False)
        return text

    return render


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        chat = item[1].chat
        if (size := size + 32 + (len(repr(chat)) if chat else len(item[1].text))) >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_parallel(
    batches: Iterable[list[Item]], encode: Encoder, render: Renderer | None, workers: int
) -> Iterator[Encoded]:
    """Only a few batches are read ahead. The processes are forked, so they share the loaded tokenizer."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    encode(["a"])
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (encode, render)) as pool:
        pool.submit(int).result()  # Fork before a reader starts any thread.
        pending: deque[Future[Encoded]] = deque()
        for batch in batches:
            pending.append(pool.submit(_encoded, batch))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from map(Future.result, pending)


def _adopt(encode: Encoder, render: Renderer | None) -> None:
    global _work
    _work = encode, render
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends the pool.


def _encoded(batch: list[Item]) -> Encoded:
    encode, render = _work
    rows = encode([_rendered(render, place, record) if render else record.text for place, record in batch])
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return offsets, np.fromiter(itertools.chain.from_iterable(rows), np.int32, offsets[-1])


def _rendered(render: Renderer, place: str, record: Record) -> str:
    if not record.chat:
        raise TokgraftError(f"{place} is no chat. Name its turns with --column, or leave --chat-template out.")
    if record.chat.omitted:
        raise TokgraftError(
            f"{place} has a part of type {record.chat.omitted!r}, and only text can be encoded. Take such parts out, "
            "or encode with the model's processor."
        )
    try:
        text = render(record.chat)
    except Exception as error:  # A template can raise anything.
        raise TokgraftError(f"{place}: the chat template refuses it ({error}). Mend or remove the chat.") from None
    for turn in record.chat.messages:
        if turn["role"] not in _USUAL_ROLES and turn["content"].strip() not in text:
            raise TokgraftError(
                f"{place}: the chat template drops the turn of {turn['role']!r}. Use a role that the template knows."
            )
    return text
