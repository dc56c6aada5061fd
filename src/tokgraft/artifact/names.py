"""The names of a built folder's files."""

MAPPING = "mapping.json"
DENSE_MAPPING = "mapping.dense.json"
PIECES = "tokenizer.vocab"
NEMO_PIECES = "vocab.txt"
UNKNOWN = "unknown.tsv"
MANIFEST = "manifest.json"

BESIDE_TOKENIZER = (MAPPING, DENSE_MAPPING, UNKNOWN, MANIFEST)
"""What only a build can say: where the tokens came from."""
VERSIONED = ("tokenizer.json", "tokenizer_config.json", "tokenizer.model", PIECES, NEMO_PIECES, *BESIDE_TOKENIZER[:-1])
"""The version is a hash of these."""
