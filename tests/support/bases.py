"""A toy base of each family, laid out as a real model's is. Each is made offline and has the same bytes every time."""

import json

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from support.texts import ENGLISH

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""A real base, so only for `heavy` tests."""

LINES = [*ENGLISH, "0123456789%", *["的 一 是 自 己 心 ， 。"] * 3]
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>{% endif %}"
)


def named(*names):
    """Parameters for these fixtures and hub ids. Those that need the hub are marked `heavy`."""
    return [pytest.param(name, marks=[pytest.mark.heavy] * ("/" in name or "smollm2" in name)) for name in names]


def on_bases(*names):
    """Run a test with each of these as its `base`: a toy's fixture, such as "qwen_style", or a hub id."""
    return pytest.mark.parametrize("base", named(*names), indirect=True)


def train(path, lines=ENGLISH, **options):
    """Write a SentencePiece model. It has SentencePiece's defaults, but for its size."""
    options = {"vocab_size": 400, "hard_vocab_limit": False, "minloglevel": 2} | options
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=file, **options)
    return path


def llama_style(folder):
    """A `.model` of 903 pieces: BPE, byte fallback, few Han characters, and runs of spaces merged last."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(LINES),
        model_prefix=str(folder / "tokenizer"),
        model_type="bpe",
        vocab_size=900,
        byte_fallback=True,
        character_coverage=1.0,
        split_digits=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    path = folder / "tokenizer.model"
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    for length in (2, 4, 3):
        model.pieces.add(piece="▁" * length, score=-1e9)
    path.write_bytes(model.SerializeToString())
    return path


def qwen_style(folder):
    """A byte-level folder with a chat template and a config.json, but no weights.

    Four added tokens follow its vocabulary of 900: <|endoftext|>, <|im_start|>, <|im_end|> (EOS, 902) and <think>.
    """
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        LINES, trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet, show_progress=False)
    )
    backend.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    backend.add_tokens(["<think>"])
    roles = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "vocab_size": 904, "hidden_size": 64}))
    return _saved(folder, backend, "PreTrainedTokenizerFast", **roles, chat_template=CHAT_TEMPLATE)


def t5_style(folder):
    """A unigram folder without byte fallback. Ten sentinels count down after 400 pieces, so <extra_id_0> is 409."""
    layout = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    path = train(folder / "spiece.model", LINES, character_coverage=1.0, num_threads=1, **layout)
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    sentinels = [f"<extra_id_{number}>" for number in range(10)]
    pieces = [*((each.piece, each.score) for each in model.pieces), *((each, 0.0) for each in reversed(sentinels))]
    backend = Tokenizer(models.Unigram(pieces, 2))
    backend.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    backend.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    backend.decoder = decoders.Metaspace()
    backend.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    roles = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    return _saved(folder, backend, "T5Tokenizer", **roles, extra_ids=10, additional_special_tokens=sentinels)


def bert_style(folder):
    """An uncased WordPiece folder with a vocab.txt: [PAD], ten [unused] rows, four more specials, then the pieces."""
    # tokenizers' own WordPiece trainer gives other ids in each run.
    path = train(folder / "m", map(str.lower, LINES), model_type="bpe", vocab_size=800, character_coverage=1.0)
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    path.unlink()
    pieces = [each.piece for each in model.pieces[3:] if each.piece != "▁"]
    letters = sorted({*"".join(pieces), *"abcdefghijklmnopqrstuvwxyz/，肌炎我好"} - {"▁"})
    words = [each[1:] if each[0] == "▁" else "##" + each for each in pieces if each.removeprefix("▁").isalnum()]
    roles = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
    first, *others = roles.values()
    tokens = [first, *(f"[unused{number}]" for number in range(10)), *others, *letters]
    tokens = dict.fromkeys([*tokens, *("##" + each for each in letters), *words])
    ids = {token: id for id, token in enumerate(tokens)}
    backend = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [(each, ids[each]) for each in ("[CLS]", "[SEP]")]
    )
    backend.decoder = decoders.WordPiece()
    backend.add_special_tokens(list(roles.values()))
    (folder / "vocab.txt").write_text("".join(token + "\n" for token in tokens), "utf-8")
    return _saved(folder, backend, "BertTokenizer", **roles, do_lower_case=True)


def _saved(folder, backend, kind, **config):
    backend.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind} | config))
    return folder
