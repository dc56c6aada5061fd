"""Built folders on the 100 tokens of `weights.built`, some of which are gone."""

from support.weights import built
from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import IdMap, Removed, Row
from tokgraft.families.removing import in_place_of, without
from tokgraft.util.files import write_folder


def edited(folder, mode, gone=range(10, 40), parts=([4, 50], [10, 51], [11, 12]), copies=None):
    """New tokens of these `parts` take the first ids of `gone`, or follow the trimmed base. The parts may be gone."""
    grown = Artifact.load(built(folder, [(each, None) for each in parts])).vocab
    old, new = grown.tokens[:100], grown.tokens[100:]
    gone = [old[id] for id in (gone if mode == "trim" else gone[: len(new)])]
    vocab = without(grown, gone) if mode == "trim" else in_place_of(grown, dict(zip(gone, new, strict=True)))
    kept = [old.index(token) if token in old else -1 for token in vocab.tokens]
    rows = [Row(vocab.ids[t], t, each, (copies or {}).get(t)) for t, each in zip(new, parts, strict=True)]
    removed = [Removed(old.index(token), token, [3]) for token in gone]
    idmap = IdMap(100, kept, sorted(rows, key=lambda row: row.id), sorted(removed, key=lambda each: each.id))
    write_folder(folder, Artifact(vocab, idmap).files())
    return idmap
