"""The flags by which `audit` and `compare` take what a config says under `base_options` and `revision`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tokgraft.config.groups import BaseOptions
from tokgraft.errors import TokgraftError


def add_base_options(parser: ArgumentParser) -> None:
    parser.add_argument("--revision", help="of a base on the hub")
    parser.add_argument(
        "--base-options", metavar="YAML", help="the base's `base_options`, such as '{pattern: gpt2}', for a bare file"
    )
    parser.add_argument(
        "--options",
        nargs=2,
        action="append",
        default=[],
        metavar=("TOKENIZER", "YAML"),
        help="the same for another tokenizer of this command; may be repeated",
    )


def located(names: list[str], options: Namespace) -> list[tuple[Path, BaseOptions]]:
    """Each tokenizer's place and options. The first is the base."""
    from tokgraft.formats import hub

    base, *others = names
    given = dict(options.options)
    if unknown := sorted(given.keys() - set(names)):
        raise TokgraftError(f"--options: {unknown[0]!r} is no tokenizer of this command. Write it as you did there.")
    if options.revision and Path(base).expanduser().exists():
        raise TokgraftError(f"--revision is for a base on the hub, and {base} is here on disk. Remove it.")
    return [
        (hub.locate(base, options.revision), _parsed(options.base_options or given.get(base))),
        *((hub.locate(name), _parsed(given.get(name))) for name in others),
    ]


def _parsed(text: str | None) -> BaseOptions:
    """Through the config's schema, for its checks and messages."""
    if text is None:
        return BaseOptions()
    import yaml

    from tokgraft.config.schema import parse

    try:
        written = yaml.safe_load(text)
    except yaml.YAMLError:
        raise TokgraftError(f"{text!r} is not YAML. Write the options like '{{pattern: gpt2}}'.") from None
    return parse({"name": "_", "corpus": "_", "base": "_", "new_tokens": 0, "base_options": written}).base_options
