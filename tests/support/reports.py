"""Reading what a build reports."""

import csv
import json

from tokgraft.corpus import shards


def summary_of(built):
    return json.loads((built.results / "summary.json").read_text("utf-8"))


def rows_of(built):
    with (built.results / "summary.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def page_of(built):
    return (built.results / "report.html").read_text("utf-8")


def heldout_of(built, source=None):
    passages = shards.load(built.results / ".work" / "heldout.msgpack", list[shards.Passage])
    return [document for each in passages if source in (None, each.source) for document in each.documents]
