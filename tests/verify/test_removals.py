"""Each check of a removal fails on its own kind of damage."""

from dataclasses import replace

import pytest

from tokgraft.artifact.idmap import IdMap, Removed
from tokgraft.artifact.mapping import map_ids
from tokgraft.families.removing import without
from tokgraft.formats import loading
from tokgraft.verify.removals import dropped_characters, rightly_removed, still_reachable


@pytest.fixture(scope="module")
def base(qwen_style):
    return loading.read(qwen_style)


def complaints(result, base, mode="trim", **changes):
    return " ".join(rightly_removed(result, base, replace(map_ids(result, base, {}), **changes), mode, ()).examples)


def test_a_leaf_may_go_and_its_map_survives_the_file(base):
    result = without(base, [base.tokens[899]])
    assert not complaints(result, base) and not still_reachable(result, base).broken
    idmap = map_ids(result, base, {})
    assert IdMap.parse(idmap.to_json(), len(result.tokens)) == idmap and idmap.to_result(902) == 901


def test_what_had_to_stay(base):
    assert "'<think>' had to stay" in complaints(without(base, ["<think>"]), base)
    written = next(base.tokens[id] for id in base.encode(["assistant"])[0] if len(base.tokens[id]) > 1)
    assert f"{written!r} had to stay" in complaints(without(base, [written]), base)


def test_ids_that_moved(base):
    result = without(base, [base.tokens[899]])
    assert "moved from id" in complaints(result, base, "replace") and "the size was" in complaints(
        result, base, "replace"
    )
    assert "not in the base's order" in complaints(result.renumbered(result.tokens[::-1]), base)


def test_a_wrong_list_of_removed_tokens(base):
    result = without(base, [base.tokens[899]])
    assert "not the tokens that are gone" in complaints(result, base, removed=[])
    assert "spell something else" in complaints(result, base, removed=[Removed(899, base.tokens[899], [5])])


def test_a_token_that_lost_a_part(base):
    assert "is now cut into" in still_reachable(without(base, base.needs("Ġthe")[-1:]), base).examples[0]


def test_dropped_characters_are_counted(t5_style):
    base = loading.read(t5_style)
    result = without(base, [token for token in base.tokens if "心" in token])
    assert dropped_characters(result, base, map_ids(result, base, {})) == ["心"]
