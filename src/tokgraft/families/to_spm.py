"""A SentencePiece model to sample with, for a folder that lost its own: transformers 5 doesn't save it."""

from tokgraft.families import spm
from tokgraft.families.space_marked import SpaceMarked
from tokgraft.families.vocab import Vocab


def pieces_model(vocab: Vocab) -> spm.Model | None:
    """The pieces of `tokenizer.json` at their ids, for text that is normalised already. None for other families."""
    if not (isinstance(vocab, SpaceMarked) and vocab.unknown and (vocab.scoring or vocab.merging)):
        return None
    scores = vocab.scores
    if vocab.merging:
        made = dict.fromkeys("".join(merge) for merge in vocab.merges)
        letters = [token for token in vocab.tokens if len(token) == 1]
        scores = {piece: -float(rank) for rank, piece in enumerate([*made, *letters]) if piece not in vocab.reserved}
    kinds = dict.fromkeys(scores, spm.NORMAL) | dict.fromkeys(vocab.byte_tokens, spm.BYTE)
    kinds[vocab.unknown] = spm.UNKNOWN
    pieces = ((token, scores.get(token, 0.0), kinds.get(token, spm.CONTROL)) for token in vocab.tokens)
    return spm.new(spm.BPE if vocab.merging else spm.UNIGRAM, pieces)
