"""Check that anyone's extended tokenizer is sound.

Lists moved or shared ids; unreachable, empty and duplicate tokens; drift on other text; failed round trips; and
disagreement between libraries. Exits with 0 if the tokenizer is sound, 1 if it is not, and 2 if it can't be read.
"""

from argparse import ArgumentParser, Namespace

from tokgraft.cli.base_options import add_base_options, located
from tokgraft.cli.text_options import add_text_options, documents


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tokenizer", help="a folder, a file such as a bare .model, or a hub id")
    parser.add_argument("--base", required=True, help="the tokenizer that it extends, named in the same way")
    add_base_options(parser)
    add_text_options(parser, required=False)


def run(options: Namespace) -> int:
    from tokgraft.util.files import to_json
    from tokgraft.verify.audit import audit

    (base, base_options), (path, own) = located([options.base, options.tokenizer], options)
    found = audit(path, base, list(documents(options)), own, base_options)
    if options.json:
        print(to_json(found).decode(), end="")
        return int(not found.sound)
    for each in found.findings:
        status = "FAIL" if each.broken else "note" if each.failures else "ok" if each.applies else "n/a"
        count = f": not so for {each.failures:,}" if each.failures else ""
        print(f"{status:<4}  {each.claim}{count} (checked on {each.checked_on})")
        for example in each.examples:
            print(f"        {example}")
    broken = sum(each.broken for each in found.findings)
    print(f"\nNot sound: {broken} of {len(found.findings)} checks failed." if broken else "\nSound.")
    if not found.complete:
        print("The tokenizer doesn't load, so no text was encoded. Mend its files and audit it again.")
    return int(not found.sound)
