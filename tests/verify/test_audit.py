import json
import shutil

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bases import SMOLLM2, on_bases
from support.builds import tokgraft
from support.texts import DATA

from tokgraft import cli
from tokgraft.families import spm
from tokgraft.families.probes import PROBES
from tokgraft.formats import hub, loading
from tokgraft.verify.audit import audit


def broken(found):
    """The examples of each failed check, by its claim."""
    assert found.sound == (not any(each.broken for each in found.findings))
    return {each.claim: "\n".join(each.examples) for each in found.findings if each.broken}


def only(found, words):
    (examples,) = [examples for claim, examples in broken(found).items() if words in claim]
    return examples


@pytest.fixture
def model(tmp_path, llama_style):
    """Write the base's model after `change` has had its pieces."""

    def write(change):
        base = spm.parse(llama_style)
        path = tmp_path / "extended.model"
        path.write_bytes(spm.with_pieces(base, change(spm.pieces_of(base))).SerializeToString())
        return path

    return write


@pytest.fixture
def folder(tmp_path, on_llama):
    return shutil.copytree(on_llama[300], tmp_path / "copy")


def edit(path, change):
    content = json.loads(path.read_text("utf-8"))
    change(content)
    path.write_text(json.dumps(content), "utf-8")


def normal(*pieces, score=-1e5):
    return [(piece, score - place, spm.NORMAL) for place, piece in enumerate(pieces)]


def test_our_own_builds_are_sound(on_llama, on_qwen, llama_style, qwen_style):
    texts = (DATA / "medical-zh.txt").read_text("utf-8").splitlines()
    for path, base in (
        (on_llama[1200], llama_style),
        (on_llama[1200], on_llama[300].parent / ".work" / "original"),
        (on_qwen[1200], qwen_style),
    ):
        found = audit(path, base, texts)
        assert broken(found) == {}
        assert found.complete
        assert "AutoTokenizer" in found.findings[-1].claim


@on_bases("t5_style", "bert_style", SMOLLM2, "google-t5/t5-small", "google-bert/bert-base-chinese")
def test_a_base_is_sound_against_itself(base):
    assert broken(audit(hub.locate(base), hub.locate(base))) == {}


def test_a_carefully_extended_model_is_sound(model, llama_style):
    assert broken(audit(model(lambda pieces: pieces + normal("自己")), llama_style)) == {}


def test_pieces_at_score_zero_cut_the_bases_words(model, llama_style):
    base = loading.read(llama_style)
    word = next(t for t in base.tokens if len(t) > 5 and t[0] == "▁" and t[1:].isalpha() and t[2:4] not in base.ids)
    found = audit(model(lambda pieces: pieces + normal(word[2:4], score=0)), llama_style)
    assert f"{word[1:]!r} was one token" in only(found, "stay whole")
    # The same piece, ranked after the base's, does no such harm.
    found = audit(model(lambda pieces: pieces + normal(word[2:4])), llama_style)
    assert not any("stay whole" in claim for claim in broken(found))


def test_changed_scores_drift(model, llama_style):
    path = model(lambda pieces: [(piece, -score, kind) for piece, score, kind in pieces])
    assert "the base and the result give" in only(audit(path, llama_style), "uses no new id")


def test_drift_that_only_the_users_text_shows(model, llama_style):
    path = model(lambda pieces: [(p, s, spm.UNUSED if p == "己" else kind) for p, s, kind in pieces] + normal("自己"))
    assert "uses no new id" not in str(list(broken(audit(path, llama_style))))
    assert "己" in "".join(broken(audit(path, llama_style, ["己"])).values())


def test_moved_ids(model, llama_style):
    found = audit(model(lambda pieces: pieces[:300] + normal("自己") + pieces[300:]), llama_style)
    assert "was" in only(found, "Base ids keep")


def test_unreachable_piece(model, llama_style):
    found = audit(model(lambda pieces: pieces + normal("自己的心")), llama_style)
    assert broken(found) == {"Learned tokens are reachable and distinct": "no text produces '自己的心'"}


@pytest.mark.parametrize(("piece", "example"), [("", "id 903 is empty"), ("▁the", "'▁the' has ids")])
def test_pieces_that_sentencepiece_refuses(model, llama_style, piece, example):
    found = audit(model(lambda pieces: pieces + normal(piece)), llama_style)
    assert example in only(found, "empty or listed twice")
    assert "SentencePiece can't load" in only(found, "files load")
    assert not found.complete


def test_moved_ids_are_listed_even_if_nothing_loads(model, llama_style):
    found = audit(model(lambda pieces: pieces[:300] + normal("") + pieces[300:]), llama_style)
    assert "had id" in only(found, "Base tokens keep")


@settings(max_examples=15)
@given(st.lists(st.integers(259, 899), min_size=2, max_size=2, unique=True))
def test_any_two_swapped_ids_are_named(tmp_path_factory, llama_style, ids):
    base = spm.parse(llama_style)
    pieces, (one, other) = spm.pieces_of(base), ids
    pieces[one], pieces[other] = pieces[other], pieces[one]
    path = tmp_path_factory.mktemp("swapped") / "x.model"
    path.write_bytes(spm.with_pieces(base, pieces).SerializeToString())
    examples = only(audit(path, llama_style), "Base ids keep")
    assert f"id {one} was" in examples and f"id {other} was" in examples


def test_shared_id(folder, llama_style):
    edit(folder / "tokenizer.json", lambda spec: spec["model"]["vocab"].update({"共用": 500}))
    assert "id 500 is shared by" in only(audit(folder, llama_style), "No id is shared")


def test_gap(folder, llama_style):
    edit(folder / "tokenizer.json", lambda spec: spec["model"]["vocab"].update({"远处": 5000}))
    assert only(audit(folder, llama_style), "No id is shared") == "no token has id 4999"


def test_repeated_json_key(folder, llama_style):
    file = folder / "tokenizer.json"
    file.write_text(file.read_text("utf-8").replace('"vocab":{', '"vocab":{"▁the":1204,'), "utf-8")
    assert "'▁the' has ids 1204 and" in only(audit(folder, llama_style), "empty or listed twice")


def test_merge_of_absent_tokens(folder, llama_style):
    edit(folder / "tokenizer.json", lambda spec: spec["model"]["merges"].append(["no such", "token"]))
    assert "tokenizers can't load it" in only(audit(folder, llama_style), "files load")


def test_added_token_that_moves_when_the_vocabulary_grows(tmp_path, llama_style):
    """As with Qwen and Llama 3, whose special tokens follow `model.vocab`."""
    base, grown = tmp_path / "base.json", tmp_path / "grown.json"
    backend = tokenizers.Tokenizer.from_str(loading.read(llama_style).backend.to_str())
    backend.add_special_tokens(["<|end|>"])
    backend.save(str(base))
    backend.save(str(grown))
    edit(grown, lambda spec: spec["model"]["vocab"].update({"远": 904}))
    assert "'<|end|>' has id 903 in grown.json and 90" in only(audit(grown, base), "files agree")


def test_model_that_disagrees_with_its_json(folder, llama_style):
    proto = spm.parse(folder / "tokenizer.model")
    pieces = spm.pieces_of(proto)
    pieces[950], pieces[951] = pieces[951], pieces[950]
    (folder / "tokenizer.model").write_bytes(spm.with_pieces(proto, pieces).SerializeToString())
    assert "950 in the SentencePiece model and 951 in tokenizer.json" in only(audit(folder, llama_style), "files agree")


def test_stale_model(folder, llama_style):
    shutil.copy(llama_style, folder / "tokenizer.model")
    found = audit(folder, llama_style, ["心肌梗死患者的治疗"])
    assert "none in the SentencePiece model" in only(found, "files agree")
    assert "心肌" in only(found, "SentencePiece and tokenizers")


def test_config_that_gives_another_id(folder, llama_style):
    declared = {"added_tokens_decoder": {"7": {"content": "<|tool|>", "special": True}}}
    edit(folder / "tokenizer_config.json", lambda config: config.update(declared))
    assert "'<|tool|>' has id 7 in tokenizer_config.json" in only(audit(folder, llama_style), "files agree")


def test_failed_round_trip(folder, llama_style):
    edit(folder / "tokenizer.json", lambda spec: spec["decoder"]["decoders"].remove({"type": "ByteFallback"}))
    assert "你好" in only(audit(folder, llama_style, ["你好𠀀"]), "round-trips")


def test_transformers_that_edits_the_tokenizer(tmp_path, on_qwen, qwen_style):
    folder = shutil.copytree(on_qwen[300], tmp_path / "copy")
    changes = {"tokenizer_class": "GPT2Tokenizer"}
    edit(folder / "tokenizer_config.json", lambda config: config.update(changes))
    edit(folder / "tokenizer.json", lambda spec: spec.update(normalizer={"type": "Lowercase"}))
    assert "AutoTokenizer and tokenizers give" in only(audit(folder, qwen_style), "AutoTokenizer")


@pytest.mark.heavy
def test_added_word_that_cuts_others(tmp_path):
    base = hub.locate("google-bert/bert-base-multilingual-cased")
    backend = tokenizers.Tokenizer.from_file(str(base / "tokenizer.json"))
    backend.add_tokens(["ternation"])
    backend.save(str(tmp_path / "added.json"))
    assert "'ternation'" in only(audit(tmp_path / "added.json", base), "stay whole")


def test_exit_status_and_json(model, llama_style, tmp_path):
    good = tokgraft("audit", model(lambda pieces: pieces + normal("自己")), "--base", llama_style)
    assert (good.returncode, good.stdout.splitlines()[-1]) == (0, "Sound.")

    damaged = model(lambda pieces: pieces + normal("自己的心"))
    flags = ("--base", llama_style, "--text", DATA / "speech.jsonl", "--text", DATA / "english.txt")
    bad = tokgraft("audit", damaged, *flags)
    assert bad.returncode == 1
    assert (
        "FAIL  Learned tokens" in bad.stdout
        and "'自己的心'" in bad.stdout
        and f"{120 + len(PROBES)} texts" in bad.stdout
    )

    scripted = tokgraft("audit", damaged, *flags, "--json")
    assert (scripted.returncode, json.loads(scripted.stdout)["sound"]) == (1, False)


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.model", "junk"), ("x.json", "{"), ("x.json", '{"model": {}}'), ("x.json", "3"), ("x.json", "[[1]]")],
)
def test_what_is_no_tokenizer_is_an_error(tmp_path, llama_style, capsys, name, content):
    (tmp_path / name).write_text(content)
    assert cli.main(["audit", str(tmp_path / name), "--base", str(llama_style)]) == 2
    assert name in capsys.readouterr().err
