"""Turn each line of standard input into a line of ids.

    tokgraft encode results/medical/2000 < text.txt > ids.txt

The input is UTF-8. A line is answered as soon as it arrives.
"""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help="a folder, a .model file or a hub id")
    parser.add_argument("--tokens", action="store_true", help="print tokens in place of ids")
    parser.add_argument("--add-special-tokens", action="store_true", help="put the template's tokens around each line")
    parser.add_argument("--split-special-tokens", action="store_true", help="take special tokens in the text as text")
    parser.add_argument("--sample-alpha", type=float, metavar="A", help="sample: unigram's smoothing or BPE's dropout")
    parser.add_argument(
        "--nbest-size", type=int, default=-1, metavar="N", help="sample among the N best (default: all)"
    )


def run(options: Namespace) -> None:
    from tokgraft.cli import pipe
    from tokgraft.families.codec import Codec, Sampler
    from tokgraft.formats import hub, loading

    codec = Codec(loading.read(hub.locate(options.tokenizer), to_run=True))
    codec = codec.literal if options.split_special_tokens else codec
    sampler = None if options.sample_alpha is None else Sampler(options.sample_alpha, options.nbest_size)
    template = codec.templates[False, options.add_special_tokens]
    tokens = codec.vocab.tokens
    escapes = {ord(character): f"<0x{ord(character):02X}>" for character in " \t\n\r"}
    names = [token.translate(escapes) for token in tokens] if options.tokens else list(map(str, range(len(tokens))))
    for _, lines in pipe.read_batches():
        pipe.write_lines(" ".join([names[id] for id in ids]) for ids in template.ids([codec.encode(lines, sampler)]))
