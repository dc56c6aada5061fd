"""Turn each line of ids on standard input into text.

    tokgraft decode results/medical/2000 < ids.txt

Ids are set apart by spaces or commas, and may stand in square brackets. The output is UTF-8.
"""

from argparse import ArgumentParser, Namespace

from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizer", metavar="TOKENIZER", help="a folder, a .model file or a hub id")
    parser.add_argument("--skip-special-tokens", action="store_true", help="leave special and control tokens out")


def run(options: Namespace) -> None:
    from tokgraft.cli import pipe
    from tokgraft.families.codec import Codec
    from tokgraft.formats import hub, loading

    codec = Codec(loading.read(hub.locate(options.tokenizer), to_run=True))

    def decode(line: str, number: int) -> str:
        try:
            return codec.decode(
                list(map(int, line.strip().strip("[]").replace(",", " ").split())), options.skip_special_tokens
            )
        except ValueError:
            raise TokgraftError(
                f"{pipe.place(number)}: {line[:40]!r} is not a list of ids, such as `5 12 7`."
            ) from None
        except TokgraftError as error:
            raise TokgraftError(f"{pipe.place(number)}: {error}") from None

    for first, lines in pipe.read_batches():
        pipe.write_lines(decode(line, number) for number, line in enumerate(lines, first))
