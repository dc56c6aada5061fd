"""List every tokenizer that was built here, oldest first, with the settings that differ between them."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from tokgraft.errors import TokgraftError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="only this `name`")


def run(options: Namespace) -> None:
    from tokgraft.artifact.names import MANIFEST
    from tokgraft.artifact.recipes import find_recipe
    from tokgraft.artifact.versions import DATE, RESULTS
    from tokgraft.util.files import read_json

    roots = [root for root in sorted(RESULTS.glob("*/")) if options.name in (None, root.name)]
    kept = {root: dates for root in roots if (dates := list(root.glob(f"versions/*/{DATE}")))}
    if not kept:
        raise TokgraftError(f"No tokenizer is kept under {(RESULTS / (options.name or '')).absolute()}. Build one.")
    for root, dates in kept.items():
        current = {read_json(file)["version"] for file in root.glob(f"*/{MANIFEST}")}
        files = {date.with_name(MANIFEST): date.read_text().strip() for date in dates}
        built = [(date, find_recipe(file) or read_json(file)) for file, date in files.items()]
        built.sort(key=lambda entry: (entry[0], entry[1]["size"]))
        facts = [_facts(manifest) for _, manifest in built]
        varying = [
            key for key in dict.fromkeys(k for each in facts for k in each) if len({f.get(key) for f in facts}) > 1
        ]
        print(f"{root}/versions/  (* is current)")
        for (date, manifest), own in zip(built, facts, strict=True):
            mark = "*" if manifest["version"] in current else " "
            differences = "  ".join(f"{key}={own[key]}" for key in varying if key in own)
            print(f"{mark} {manifest['version']}  {date}  size={manifest['size']}  {differences}".rstrip())


def _facts(manifest: dict[str, Any]) -> dict[str, str]:
    settings = {key: json.dumps(_given(value), ensure_ascii=False) for key, value in manifest["settings"].items()}
    return {
        **settings,
        **{path: digest[:8] for path, digest in manifest.get("inputs", {}).items()},
        **manifest["libraries"],
    }


def _given(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _given(inner) for key, inner in value.items() if inner is not None}
    return list(map(_given, value)) if isinstance(value, list) else value
