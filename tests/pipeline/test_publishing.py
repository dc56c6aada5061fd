"""What a published folder holds, what happens to the one before it, and what the build says last."""

import shutil
import tracemalloc

import pytest
from support.builds import build, tokgraft
from support.folders import contents, manifest, rows, saved, spm
from support.texts import DATA

from tokgraft.artifact import versions
from tokgraft.util.files import read_folder, read_json

pytestmark = pytest.mark.slow

LINES = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()


def closing(done):
    return done.output.partition("Built and verified")[2]


@pytest.mark.parametrize("passages", [True, False])
def test_case_47_no_path_or_file_name_is_published(tmp_path, llama_style, passages):
    private = tmp_path / "clinic-records"
    saved(private / "ward-3/patient-4711.txt", *LINES)
    config = {
        "corpus": private / "ward-3",
        "base": shutil.copy(llama_style, private / "secret-base.model"),
        "required_terms": saved(private / "secret-terms.txt", "心肌"),
        "chat_template": saved(private / "secret-chat.jinja", "{{ messages }}"),
    }
    done = build(tmp_path, **config, new_tokens=50, report={"passages": passages})
    page, published = (done.results / "report.html").read_bytes(), b"".join(read_folder(done[50]).values())
    for word in (b"clinic-records", b"patient-4711", b"ward-3", b"secret-", bytes(tmp_path)):
        assert word not in published
        assert word not in page or (passages and word in (b"ward-3", b"secret-"))

    expected = contents(done[50])
    uploaded = shutil.copytree(done[50], tmp_path / "uploaded")
    assert "recipes/" in tokgraft("rebuild", uploaded / "manifest.json", cwd=tmp_path).stderr
    (tmp_path / "again").mkdir()
    assert tokgraft("rebuild", done[50] / "manifest.json", "--cores", 2, cwd=tmp_path / "again").returncode == 0
    assert contents(tmp_path / "again/results/test/50") == expected


def test_case_48_the_manifest_quotes_no_sentence(tmp_path, llama_style):
    heldout = saved(tmp_path / "heldout.txt", "The committee met the minister")
    corpus = [str(DATA / "medical-zh.txt"), str(DATA / "english.txt")]
    done = build(tmp_path, base=llama_style, corpus=corpus, heldout=heldout, method="unigram", new_tokens=20)
    assert any(each["failures"] for each in manifest(done[20])["findings"])
    assert not any(each["examples"] for each in manifest(done[20])["findings"])
    assert b"met the minister" not in b"".join(read_folder(done[20]).values())


def test_case_57_the_base_is_counted_on_raw_text(tmp_path, llama_style):
    heldout = saved(tmp_path / "heldout.txt", *LINES[:20])
    done = build(tmp_path, base=llama_style, heldout=heldout, runtime={"jieba": True}, new_tokens=50)
    counted = read_json(done.results / "summary.json")["base"]["(all)"]["tokens"]
    assert counted == sum(map(len, spm(llama_style).encode(LINES[:20])))
    assert "Set `runtime:" in build(tmp_path / "second", base=done[50], new_tokens=5, ok=False).output


def test_case_59_protect_is_refused_where_it_cannot_be_kept(tmp_path, llama_style):
    done = build(tmp_path, base=llama_style, method="unigram", protect=DATA / "english.txt", new_tokens=5, ok=False)
    assert "can't keep `protect`" in done.output


def test_case_61_a_deleted_file_is_made_again(tmp_path, llama_style):
    done = build(tmp_path, base=llama_style, new_tokens=50)
    expected = contents(done[50])
    saved(done[50] / "model/weights", "trained")
    (done[50] / "tokenizer.json").unlink()
    build(tmp_path, base=llama_style, new_tokens=50)
    assert contents(done[50]) == expected and (done[50] / "model/weights").exists()


def test_case_62_ids_that_changed_are_said_last(tmp_path, llama_style):
    saved(tmp_path / "data/a.txt", *LINES[:60])
    config = {"base": llama_style, "corpus": "data", "new_tokens": 100}
    first = build(tmp_path, **config)
    before, version = rows(first[100]), manifest(first[100])["version"]
    saved(tmp_path / "data/b.txt", *LINES[60:])
    said = closing(build(tmp_path, **config))
    changed = sum(old != new for old, new in zip(before, rows(first[100]), strict=True))
    assert f"{changed} ids of the previous build" in said and f"versions/{version}" in said and "as `base`" in said
    assert "previous build" not in closing(build(tmp_path, **config, special_tokens=["<|tool|>"]))


def test_case_63_a_part_of_the_workflow_says_what_ran(tmp_path, llama_style):
    build(tmp_path, base=llama_style, new_tokens=50)
    config = {"base": llama_style, "new_tokens": [50, 60], "boundaries": "open"}
    for rule, ran in (("base", "Ran base in"), ("verify", "verify in")):
        said = build(tmp_path, "--until", rule, **config).output
        assert ran in said and "Built and verified" not in said
    assert "test/60" in closing(build(tmp_path, **config))


def test_case_65_a_users_large_file_is_never_read(tmp_path, on_llama):
    folder, kept = shutil.copytree(on_llama[300], tmp_path / "300"), tmp_path / "versions"
    kept.mkdir()
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(400_000_000)
    tracemalloc.start()
    moved = [versions.install(read_folder(on_llama[size]), folder, kept) for size in (300, 1200)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000 and moved[0] is None and (moved[1] / "weights.bin").exists()
