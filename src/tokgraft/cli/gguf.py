"""Write a GGUF file for llama.cpp from a built folder.

By default it holds the vocabulary alone. With --converter it is a whole model: llama.cpp's script converts the
weights, and tokgraft writes the vocabulary. A tokenizer that llama.cpp would run differently is refused.
"""

import importlib.util
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="results/<name>/<size>")
    parser.add_argument("output", type=Path, help="the .gguf file to write")
    parser.add_argument("--converter", type=Path, metavar="SCRIPT", help="llama.cpp's convert_hf_to_gguf.py")
    parser.add_argument(
        "--model", type=Path, help="a model that was trained with this tokenizer (default: FOLDER/model)"
    )
    parser.add_argument("--base", help="the base of a replaced or trimmed tokenizer (default: its manifest's)")
    parser.add_argument("--outtype", help="for the converter: f32, f16, bf16, q8_0...")
    parser.add_argument("--inexact", action="store_true", help="accept a space after special tokens, or cuts at marks")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def run(options: Namespace) -> None:
    if importlib.util.find_spec("gguf") is None:
        raise TokgraftError("This needs the gguf package. Run `pip install 'tokgraft[gguf]'`.")
    if (options.model or options.outtype) and not options.converter:
        raise TokgraftError("--model and --outtype need --converter, the path of llama.cpp's convert_hf_to_gguf.py.")
    if options.output.is_dir() or (options.output.exists() and not options.force):
        raise TokgraftError(f"{options.output} exists. Name a new file, or pass --force to replace a file.")
    from tokgraft.cli.side_by_side import base_of
    from tokgraft.families.vocab import Vocab
    from tokgraft.formats import hub, loading
    from tokgraft.gguf.export import export

    def base() -> Vocab | None:
        return loading.read(hub.locate(options.base)) if options.base else base_of(options.folder)

    flags = ["--outtype", options.outtype] if options.outtype else []
    words = export(options.folder, options.output, options.converter, options.model, flags, options.inexact, base)
    for note in words.notes:
        print(f"tokgraft: {note}", file=sys.stderr)
    content = "weights and" if options.converter else "no weights, only"
    print(f"{options.output}: {content} {len(words.tokens):,} tokens ({words.model}, {words.settings['pre']})")
