"""How the work is divided has no effect on the result."""

import pytest
from support.builds import build
from support.folders import contents, saved
from support.texts import DATA, ENGLISH

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama_style", {"min_documents": 3}),
        ("qwen_style", {"sample": {"megabytes": 0.04}}),
        ("t5_style", {}),
        ("bert_style", {"method": "unigram"}),
        (None, {"trainer": {"model_type": "bpe"}}),
    ],
)
def test_several_shards_and_ingest_jobs_give_the_bytes_of_one(request, tmp_path, family, config):
    lines = [*(DATA / "medical-zh.txt").read_text("utf-8").splitlines(), *ENGLISH]
    files = [saved(tmp_path / f"{n}.txt", *lines[n::3], lines[0]) for n in range(3)]
    corpus = [{"path": files[0], "weight": 3}, *files[1:]]
    config = config | {"base": family and request.getfixturevalue(family), "corpus": corpus, "new_tokens": 400}
    one = build(tmp_path / "one", **config)
    several = build(tmp_path / "several", **config | {"sample": config.get("sample", {}) | {"shard_megabytes": 0.015}})

    def jobs(done):
        return [len(list(done.results.glob(f"logs/{stage}-*.log"))) for stage in ("ingest", "segment")]

    assert (jobs(one), jobs(several)) == ([1, 1], [3, 4])
    assert contents(several[400]) == contents(one[400])
    assert (several.results / "summary.tsv").read_bytes() == (one.results / "summary.tsv").read_bytes()
