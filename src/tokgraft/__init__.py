"""Build tokenizers reproducibly, on top of a pretrained one or from scratch."""
