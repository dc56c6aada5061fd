"""The toy bases that the other tests stand on."""

import pytest
from support import bases
from support.folders import auto, contents, fast, ids, rows
from support.texts import ENGLISH


@pytest.mark.parametrize(("name", "size"), [("qwen_style", 904), ("t5_style", 410), ("bert_style", 814)])
def test_a_toy_is_the_same_every_time_and_transformers_agrees_with_its_file(request, tmp_path, name, size):
    folder = request.getfixturevalue(name)
    assert contents(getattr(bases, name)(tmp_path)) == contents(folder)
    loaded, backend = auto(folder), fast(folder)
    assert len(loaded) == backend.get_vocab_size() == size
    assert loaded(ENGLISH).input_ids == [each.ids for each in backend.encode_batch(ENGLISH)]


def test_each_sweep_is_full_and_used(toy):
    _, sweep = toy
    assert [len(rows(sweep[size])) for size in (300, 1200)] == [301, 1201]
    assert min(ids(auto(sweep[1200]), "心肌患者")[-2:]) >= rows(sweep[1200])[0]["id"]
