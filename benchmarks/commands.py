"""Wall time of each command on built folders, with one line of text and with a whole file.

    python benchmarks/commands.py TEXT FOLDER...

Each folder must be one that was built on a base, and be named from the working directory of its build.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from measuring import measure

from tokgraft.artifact.recipes import find_recipe

COMMANDS = {
    "encode, line": "echo 肺的血 | {tokgraft} encode {folder}",
    "encode, file": "{tokgraft} encode {folder} < {text} > {scratch}/ids",
    "decode, file": "{tokgraft} decode {folder} < {scratch}/ids > {scratch}/text",
    "show": "{tokgraft} show {folder} 肺的血",
    "add-tokens": "{tokgraft} add-tokens {folder} '<new>' --output {scratch}/added",
    "audit": "{tokgraft} audit {folder} --base {base}",
    "compare, file": "{tokgraft} compare {base} {folder} --text {text}",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()

    print("| Folder |", " | ".join(COMMANDS), "|\n" + "|---" * (len(COMMANDS) + 1) + "|")
    for folder in options.folders:
        base = find_recipe(folder / "manifest.json")["settings"]["base"]
        with tempfile.TemporaryDirectory() as scratch:
            paths = {"folder": folder, "base": base, "text": options.text, "scratch": scratch}
            words = {name: shlex.quote(str(path)) for name, path in paths.items()}
            words["tokgraft"] = shlex.join([sys.executable, "-m", "tokgraft"])
            costs = [measure(["sh", "-c", command.format(**words)], ".") for command in COMMANDS.values()]
        print(f"| {folder} |", " | ".join(f"{cost.seconds:.1f}" for cost in costs), "|", flush=True)


if __name__ == "__main__":
    main()
