"""The rivals. `rivals.py` runs each as a process of its own, which writes a tokenizer for every size."""

import io
import json
import sys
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
    words = [word for line in lines_of(train) for word in jieba.cut(line) if word.strip()]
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


def bpe_continue(train, base, sizes, out):
    """Continued BPE (Purason et al., arXiv 2512.03989) in Rust, from PyPI. It trains anew for each size.

    `base` is a tokenizer.json in a folder whose name is its number of tokens.
    """
    from bpe_continue import continue_training

    for size in sizes:
        extended = continue_training(base, files=[train], vocab_size=int(base.parent.name) + size, show_progress=False)
        extended.save(str(out / f"{size}.json"), pretty=False)


def lossless_sentencepiece(train, _, sizes, out):
    """From scratch: BPE with separate digits, whose pieces may cross spaces and scripts."""
    import sentencepiece

    lines = lines_of(train)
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


if __name__ == "__main__":
    name, train, base, sizes, out = json.loads(sys.argv[1])
    globals()[name](Path(train), Path(base), sizes, Path(out))
