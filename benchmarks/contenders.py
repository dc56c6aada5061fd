"""Short versions of the rival methods. `rivals.py` runs each as a process of its own.

Each writes a tokenizer for every size, and returns the seconds that it spent learning and merging.
"""

import heapq
import io
import json
import sys
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path


def lines_of(path):
    from tokgraft.util.text import read_lines

    return [line for line in read_lines(path) if line.strip()]


def plain_script(train, base, sizes, out):
    """Cut with Python jieba, train SentencePiece BPE for each size and append the unseen pieces."""
    import jieba
    import sentencepiece
    from sentencepiece import sentencepiece_model_pb2 as pb

    jieba.setLogLevel("ERROR")
    started = time.perf_counter()
    words = [word for line in lines_of(train) for word in jieba.cut(line) if word.strip()]
    cut = time.perf_counter()
    for size in sizes:
        written = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(words),
            model_writer=written,
            model_type="bpe",
            vocab_size=size,
            add_dummy_prefix=False,
            num_threads=2,
            minloglevel=2,
        )
        model = pb.ModelProto.FromString(base.read_bytes())
        known = {piece.piece for piece in model.pieces}
        for piece in pb.ModelProto.FromString(written.getvalue()).pieces:
            if piece.piece not in known:
                model.pieces.add(piece=piece.piece, score=0)
        (out / f"{size}.model").write_bytes(model.SerializeToString())
    return time.perf_counter() - started, time.perf_counter() - cut


def continued_bpe(train, base, sizes, out):
    """Go on merging the base's tokens, in plain Python (Purason et al., arXiv 2512.03989)."""
    from tokgraft.families.learned import Learned
    from tokgraft.formats import loading

    tokenizer = loading.read(base)
    started = time.perf_counter()
    counted = Counter(piece for line in lines_of(train) for piece in tokenizer.pre_tokens(line))
    learned = {}
    if tokenizer.spec["pre_tokenizer"] is None:
        counted, characters = sentencepiece_words(counted, tokenizer)
        learned = {character: Learned(character) for character in characters}
    words, counts = [tokenizer.symbols(piece) for piece in counted], list(counted.values())
    cut = time.perf_counter()
    pairs, holders = Counter(), defaultdict(set)
    for at, word in enumerate(words):
        for pair in pairwise(word):
            pairs[pair] += counts[at]
            holders[pair].add(at)
    heap = [(-count, pair) for pair, count in pairs.items()]
    heapq.heapify(heap)
    while heap and len(learned) < max(sizes):
        count, pair = heapq.heappop(heap)
        if pairs[pair] != -count or not count or (new := "".join(pair)) in tokenizer.ids:
            continue
        learned.setdefault(new, Learned(new, order=len(learned)))
        changed = set()
        for at in holders.pop(pair):
            old, merged = words[at], []
            for symbol in old:
                merged[-1:] = [new] if merged and (merged[-1], symbol) == pair else [*merged[-1:], symbol]
            words[at] = merged
            for each in pairwise(old):
                pairs[each] -= counts[at]
            for each in pairwise(merged):
                pairs[each] += counts[at]
                holders[each].add(at)
            changed.update(set(pairwise(old)) ^ set(pairwise(merged)))
        for each in changed:
            heapq.heappush(heap, (-pairs[each], each))
    ended = time.perf_counter()
    for size in sizes:
        tokenizer.graft(list(learned.values())[:size]).save(out / str(size))
    return ended - started, ended - cut


def sentencepiece_words(texts, tokenizer):
    """Cut as SentencePiece's trainer does. Also return the characters to add, for its coverage of 99.95%."""
    import regex

    characters = Counter()
    for text, count in texts.items():
        characters.update(text * count)
    covered, left = [], 0.9995 * characters.total()
    for character, count in characters.most_common():
        covered += [character] if left > 0 and character not in tokenizer.ids else []
        left -= count
    rare = dict.fromkeys(map(ord, characters.keys() - tokenizer.ids.keys() - set(covered)), "0")
    pattern, words = regex.compile(r"▁?(?:\p{Han}+|[^\P{L}\p{Han}]+|[^▁\p{L}\d]+)"), Counter()
    for text, count in texts.items():
        words.update(pattern.findall(text.translate(rare)) * count)
    return words, covered


def lossless_sentencepiece(train, _, sizes, out):
    """From scratch: BPE with separate digits, whose pieces may cross spaces and scripts."""
    import sentencepiece

    started, lines = time.perf_counter(), lines_of(train)
    for size in sizes:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_prefix=str(out / str(size)),
            model_type="bpe",
            vocab_size=size,
            auto_character_coverage=True,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            split_digits=True,
            split_by_whitespace=False,
            split_by_unicode_script=False,
            max_sentence_length=1 << 20,
            num_threads=2,
            minloglevel=2,
        )
    return [time.perf_counter() - started] * 2


if __name__ == "__main__":
    name, train, base, sizes, out = json.loads(sys.argv[1])
    Path(out, "phases.json").write_text(json.dumps(globals()[name](Path(train), Path(base), sizes, Path(out))))
