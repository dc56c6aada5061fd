"""Loading a built folder as its users do."""

import json

import sentencepiece
import tokenizers


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def fast(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


def spm(path):
    return sentencepiece.SentencePieceProcessor(model_file=str(path / "tokenizer.model" if path.is_dir() else path))


def ids(tokenizer, text):
    if isinstance(tokenizer, tokenizers.Tokenizer):
        return tokenizer.encode(text, add_special_tokens=False).ids
    return tokenizer.encode(text, add_special_tokens=False)


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text("utf-8"))


def recipe(folder):
    name = "{size}-{version}.json".format(**manifest(folder))
    return json.loads((folder.parent / "recipes" / name).read_text("utf-8"))


def rows(folder):
    return json.loads((folder / "mapping.json").read_text("utf-8"))["rows"]


def contents(folder):
    """The tokenizer's files, which leaves out the manifest."""
    return {
        file.name: file.read_bytes() for file in folder.iterdir() if file.is_file() and file.name != "manifest.json"
    }


def saved(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line + "\n" for line in lines), "utf-8")
    return str(path)
