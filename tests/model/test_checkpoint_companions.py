"""What a checkpoint takes from the base's folder, and what it leaves."""

import pytest
from safetensors.numpy import save_file
from support.bases import SMOLLM2
from support.builds import build
from support.folders import saved
from support.texts import DATA
from support.torch_models import MULTIMODAL, TEXT, make
from support.weights import built, extended, weights

from tokgraft.errors import TokgraftError
from tokgraft.formats import hub
from tokgraft.model.companions import companions
from tokgraft.model.verification import check_processor
from tokgraft.util.files import read_json, to_json

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
KEPT = """README.md LICENSE LICENSE-MODEL.txt MODEL_LICENSE licence.md Notice USE_POLICY.md chat_template.jinja
chat_template.json additional_chat_templates/tools.jinja preprocessor_config.json processor_config.json
video_preprocessor_config.json sentence_bert_config.json 1_Pooling/config.json 2_Dense/model.safetensors
3_Dense/pytorch_model.bin"""
LEFT = """pytorch_model.bin tf_model.h5 model.gguf onnx/model.onnx original/tokenizer.model consolidated.safetensors
vocab.txt merges.txt special_tokens_map.json added_tokens.json spiece.model modeling_x.py trainer_state.json
training_args.bin optimizer.pt runs/events checkpoint-500/config.json eval/results.csv terms.txt patient-4711.txt
notice_to_patient-4711.txt .git/config 1_Pooling/notes.txt 2_Dense/pytorch_model.bin manifest.json"""


def modules(*kinds):
    paths = [f"{at}_{kind}" if at else "" for at, kind in enumerate(kinds)]
    pairs = zip(paths, kinds, strict=True)
    return to_json([{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in pairs])


def names(folder):
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


def test_case_38_what_still_holds_is_copied_and_nothing_else(tmp_path):
    base = tmp_path / "base"
    weights(base)
    for name in (*KEPT.split(), *LEFT.split()):
        saved(base / name, f'{{"of":  "{name}"}}')
    (base / "modules.json").write_bytes(modules("Transformer", "Pooling", "Dense", "Dense", "Normalize"))
    extended(tmp_path)
    written = {"config.json", "model.safetensors", "modules.json", *names(tmp_path / "built")}
    assert names(tmp_path / "out") == {*KEPT.split(), *written}
    assert all((tmp_path / "out" / name).read_bytes() == (base / name).read_bytes() for name in KEPT.split())


def test_a_training_output_leaks_nothing(tmp_path):
    base, secret = tmp_path / "base", "/data/patient-4711/run"
    old = weights(base, sharded=True, _name_or_path="patient-4711", vision_config={"_name_or_path": secret})
    for at, name in enumerate(old):
        save_file({name: old[name]}, base / f"model-{at}.safetensors", {"format": "pt", "source": secret})
    (base / "generation_config.json").write_bytes(to_json({"_name_or_path": secret}))
    (base / "preprocessor_config.json").write_bytes(to_json({"cache_dir": secret, "prompt": "/no_think"}))
    saved(base / "README.md", "---", "tags: [generated_from_trainer]", "widget: [patient-4711 is ill]", "---")
    extended(tmp_path)
    assert not [name for name in names(tmp_path / "out") if b"4711" in (tmp_path / "out" / name).read_bytes()]
    assert read_json(tmp_path / "out/preprocessor_config.json") == {"prompt": "/no_think"}
    assert "README.md" in companions(base, public=True)
    for text, kept in ((f"Trained on {tmp_path}/notes.txt", False), (f"https://example.org{tmp_path}/a", True)):
        saved(base / "README.md", text)
        assert ("README.md" in companions(base)) == kept


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (modules("Transformer", "SpladePooling"), "SpladePooling, which may depend on the vocabulary"),
        (modules("Transformer").replace(b"sentence_transformers.models", b"custom"), "custom.Transformer"),
        (modules("Transformer", "Pooling").replace(b"1_P", b"../P"), "outside its own folder"),
        (b"{}", "no list of modules"),
    ],
)
def test_modules_that_would_be_wrong_are_refused(tmp_path, content, message):
    (tmp_path / "modules.json").write_bytes(content)
    with pytest.raises(TokgraftError, match=message):
        companions(tmp_path)


@pytest.mark.heavy
@pytest.mark.parametrize("local", [False, True])
def test_case_37_an_embedder_gives_the_same_vectors(tmp_path, local):
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

    old = SentenceTransformer(MINILM)
    if local:
        old = SentenceTransformer(modules=[old[0], Pooling(384, "cls"), Dense(384, 32), Normalize()])
        old.save(str(tmp_path / "base"))
    run = build(tmp_path, base=tmp_path / "base" if local else MINILM, new_tokens=100, checkpoint=True)
    new, texts = SentenceTransformer(str(run[100] / "model")), ["The cat sat on the mat.", "a long text " * 200]
    np.testing.assert_allclose(new.encode(texts), old.encode(texts), atol=1e-6)
    vector = new.encode((DATA / "medical-zh.txt").read_text("utf-8")[:80])
    assert new.max_seq_length == 256 and np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    record = read_json(run[100] / "model/checkpoint.json")
    assert record["checks"]["passed"] == ["tokenizer_ids", "new_tokens_run", "old_outputs_kept"]
    assert record["outputs"].keys() == names(run[100] / "model") - {"checkpoint.json", ".done"}
    assert local or "README.md" in record["outputs"]


def gemma3_processor(folder):
    from transformers import AutoTokenizer, Gemma3ImageProcessorPil, Gemma3Processor

    tokens = {"boi_token": "<repo_name>", "eoi_token": "<reponame>", "image_token": "<file_sep>"}
    tokenizer = AutoTokenizer.from_pretrained(hub.locate(SMOLLM2), extra_special_tokens=tokens)
    template = "{% for part in messages[0].content %}{{ part.text or '<repo_name>' }}{% endfor %}"
    pictures = Gemma3ImageProcessorPil(size={"height": 16, "width": 16})
    processor = Gemma3Processor(pictures, tokenizer, chat_template=template, image_seq_length=4)
    processor.save_pretrained(folder)
    return processor


@pytest.mark.heavy
@pytest.mark.parametrize("legacy", [False, True])
def test_case_38_the_processor_applies_its_template(tmp_path, legacy):
    import torch
    from PIL import Image
    from transformers import AutoProcessor

    base = tmp_path / "base"
    old = gemma3_processor(base)
    if legacy:
        (base / "chat_template.jinja").unlink()
        (base / "chat_template.json").write_bytes(to_json({"chat_template": old.chat_template}))
    keys = MULTIMODAL["Gemma3"] | {"image_token_index": old.tokenizer.image_token_id}
    model = make("Gemma3ForConditionalGeneration", text_config=TEXT | {"vocab_size": 49152}, **keys)
    model.save_pretrained(base)
    folder = build(tmp_path, base=base, new_tokens=100, checkpoint=True)[100] / "model"

    content = [{"type": "image", "image": Image.new("RGB", (20, 20))}, {"type": "text", "text": "What is this?"}]
    chat, options = [{"role": "user", "content": content}], {"tokenize": True, "return_dict": True}
    expected, found = (
        each.apply_chat_template(chat, **options, return_tensors="pt")
        for each in (old, AutoProcessor.from_pretrained(folder))
    )
    assert found.keys() == expected.keys() and all(torch.equal(found[key], expected[key]) for key in found)
    new = type(model).from_pretrained(folder)
    torch.testing.assert_close(new(**found).logits[..., :49152], model(**expected).logits)
    assert read_json(folder / "checkpoint.json")["checks"]["not_run"] == {}


@pytest.mark.heavy
def test_a_processor_that_no_longer_loads_is_refused(tmp_path):
    gemma3_processor(tmp_path / "base")
    folder = built(tmp_path / "model", 5)
    (folder / "processor_config.json").write_bytes((tmp_path / "base/processor_config.json").read_bytes())
    with pytest.raises(TokgraftError, match="does not load with the new tokenizer"):
        check_processor(folder, tmp_path / "base")
