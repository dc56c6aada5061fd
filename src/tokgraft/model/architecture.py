"""What tokgraft knows about models: which tensors have a row for each token, and which models it can't extend."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Json

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Traits:
    """What a model type's config and tensors don't show."""

    untiable: bool = False
    """Its head is `HEAD`, and `tie_word_embeddings` means nothing else. In T5 it also sets a scale."""
    spans: bool = False
    """It was trained to fill in spans behind sentinels."""
    counts_from_pad: bool = False
    """It numbers its positions from the padding id."""
    rebuilds_tokenizer: bool = False
    """Beside its config, transformers 5 puts its own pre-tokenizer in place of the one in tokenizer.json."""
    extra_rows: int = 0
    """Its embedding has so many rows more than `vocab_size`, for tokens that it reads and never writes."""
    has_blank: bool = False
    """It is a CTC model or a transducer: see `speech.py`."""
    has_timestamps: bool = False
    """It writes down speech, and takes every id from a fixed one up for a time."""

    @property
    def listens(self) -> bool:
        return self.has_blank or self.has_timestamps


NEMO = "nemo"
"""Stands for the model type of any `.nemo`."""
_TYPES = {
    "bloom gemma gemma2 gemma3_text gpt2 granite llama mistral olmo2 opt phi3 qwen3 smollm3": Traits(untiable=True),
    "qwen2": Traits(untiable=True, rebuilds_tokenizer=True),
    "qwen3_5 qwen3_5_moe": Traits(rebuilds_tokenizer=True),
    "t5 mt5 umt5": Traits(spans=True),
    "roberta roberta-prelayernorm xlm-roberta xlm-roberta-xl camembert longformer mpnet data2vec-text luke xmod "
    "m2m_100 nllb-moe xglm": Traits(counts_from_pad=True),
    "whisper": Traits(has_timestamps=True),
    f"{NEMO} parakeet_ctc parakeet_rnnt parakeet_tdt": Traits(has_blank=True),
    "mllama mllama_text_model": Traits(extra_rows=8),
}
TRAITS = {name: each for names, each in _TYPES.items() for name in names.split()}
UNTIABLE = sorted(name for name, each in TRAITS.items() if each.untiable)

SIZE_KEYS = ("vocab_size", "decoder_vocab_size", "vocab_size_per_layer_input")
"""Where one of these gives the number of rows, it changes with them."""
_REFUSED_KEYS = {
    "vocab_offset": "takes high ids for sound or pictures",
    "additional_vocab_size": "looks up high ids in a second table",
    "unpadded_vocab_size": "never writes high ids",
    "src_vocab_size": "has one vocabulary for reading and one for writing",
    "ngram_vocab_size_base": "hashes its ids by the vocabulary's size",
}

HEAD = "lm_head.weight"
_EMBEDDINGS = r"(embed_tokens(_per_layer)?|embed_in|embeddings?|shared|tok_embeddings|word_embeddings|wte)"
_HEADS = r"(decoder|embed_out|lm_head|output_projection|vocab_projector|generator_lm_head|shared_head\.head)"
_INPUT = re.compile(rf"(^|\.){_EMBEDDINGS}\.weight$")
_OUTPUT = re.compile(rf"((^|\.){_HEADS}|^proj_out)\.weight$")
_BIAS = re.compile(rf"(^|\.)(({_HEADS}|predictions)\.bias|final_logits_bias)$")
_PACKING = r"(qweight|qzeros|scales?|biases|absmax|SCB|weight[._]\w+)"
_PACKED = re.compile(rf"(^|\.)({_EMBEDDINGS}|{_HEADS})\.{_PACKING}$")
"""What quantisers store beside a matrix, or in its place."""
_SECONDARY = re.compile(r"\.\d+\.|per_layer|(^|\.)mtp")
"""Tables of single layers, such as those that predict a further token."""
_LAYER_PARTS = r"(attn|attention|mlp|ffn|feed_forward|experts)"
_UNRELATED = re.compile(rf"position|wpe|\.\d+\..*{_LAYER_PARTS}\..*(weight|bias)$", re.IGNORECASE)
"""Position tables and the usual parts of a layer, whose sizes may equal the vocabulary's by chance."""
_WIDTH = re.compile(r"(hidden|intermediate|embedding)_size|_dim$|^d_|^n_(embd|inner)$")
_PREDICTION = re.compile(r"decoder\.(prediction\.(embed|embeds\.\d+)|embedding)\.weight")
_JOINT = re.compile(r"joint\.(joint_net\.\d+|head)\.(weight|bias)")
_CTC = re.compile(r"((ctc_)?decoder\.decoder_layers\.0|ctc_head)\.(weight|bias)")
"""The parts of a speech model, by their names in NeMo and in transformers."""


@dataclass(frozen=True)
class Layout:
    """The tensors that have a row for each token. The model's main embedding and its main head come first."""

    rows: int
    inputs: list[str]
    outputs: list[str]
    """Tied to the inputs, a head is often not stored."""
    biases: list[str]
    tail: int = 0
    """A speech model may have up to so many rows after those of its tokens: a blank, and durations."""

    @classmethod
    def of(
        cls,
        config: Json,
        shapes: Mapping[str, Shape],
        place: str,
        embeddings: Collection[str] = (),
        heads: Collection[str] = (),
    ) -> Layout:
        """A loaded model can name its `embeddings` and `heads`, whatever they are called."""
        rows = text_config(config)["vocab_size"]
        if any(map(_PACKED.search, shapes)):
            raise quantised(place)
        if traits(config).has_blank:
            return cls._of_speech(config, shapes, place)
        longer = rows + traits(config).extra_rows
        shapes = {
            name: (rows, *s[1:]) if s[:1] == (longer,) and _INPUT.search(name) else s for name, s in shapes.items()
        }
        sized = sorted((name for name in shapes if rows in shapes[name]), key=lambda name: not is_main(name))
        outputs = [name for name in sized if _OUTPUT.search(name) or name in heads]
        inputs = [name for name in sized if (_INPUT.search(name) or name in embeddings) and name not in outputs]
        biases = [name for name in sized if _BIAS.search(name) or name.replace(".bias", ".weight") in outputs]
        biases = [name for name in biases if name not in outputs]
        if not inputs:
            raise TokgraftError(
                f"{place} has no embedding matrix of a known name with the {rows:,} rows that its config gives. "
                "Check `vocab_size` there, or extend it yourself with mapping.json."
            )
        unknown = [name for name in inputs + outputs if shapes[name][:-1] != (rows,)]
        unknown += [name for name in biases if shapes[name] not in ((rows,), (1, rows))]
        widths = [value for part in parts(config) for key, value in part.items() if _WIDTH.search(key)]
        if shapes[inputs[0]][-1] != rows:
            others = [name for name in sized if name not in inputs + outputs + biases and not _UNRELATED.search(name)]
            unknown += [name for name in others if is_main(name) or rows not in widths]
        if unknown:
            raise TokgraftError(
                f"{place} has an unknown layout: {unknown[0]}, of shape {shapes[unknown[0]]}, has the vocabulary's "
                "size, and is no embedding, head or head bias that tokgraft knows. "
                "Extend it yourself with mapping.json."
            )
        return cls(rows, inputs, outputs, biases)

    @classmethod
    def _of_speech(cls, config: Json, shapes: Mapping[str, Shape], place: str) -> Layout:
        """Names decide here, since an encoder is often as wide as the vocabulary is long."""
        rows, blank = config["vocab_size"], int(config["model_type"] == NEMO)
        tail = blank + (config.get("num_extra_outputs") or len(config.get("durations") or ()))
        inputs, joint, ctc = (list(filter(each.fullmatch, shapes)) for each in (_PREDICTION, _JOINT, _CTC))
        if not (joint or ctc) or bool(joint) != bool(inputs):
            raise TokgraftError(f"{place} lacks the tensors of a CTC head or a transducer. Fetch it again.")
        for names, lengths in ((inputs, (rows + blank, rows)), (joint, (rows + tail,)), (ctc, (rows + blank,))):
            for name in (name for name in names if not shapes[name] or shapes[name][0] not in lengths):
                raise TokgraftError(
                    f"{place} has an unknown layout: {name} has the shape {shapes[name]}, where its tokens need "
                    f"{lengths[0]:,} rows. Extend it yourself with mapping.json."
                )
        weights, biases = ([name for name in joint + ctc if name.endswith(end)] for end in ("weight", "bias"))
        return cls(rows, inputs, weights, biases, tail)

    @property
    def names(self) -> list[str]:
        return self.inputs + self.outputs + self.biases


def is_main(tensor: str) -> bool:
    return not _SECONDARY.search(tensor)


def text_config(config: Json) -> Json:
    """The part that describes the language model, which a multimodal model nests."""
    return config.get("text_config") or config


def parts(config: Json) -> Iterator[Json]:
    """A config and all that are nested in it."""
    yield config
    for key, value in config.items():
        if isinstance(value, dict) and key not in ("id2label", "label2id"):
            yield from parts(value)


def traits(config: Json) -> Traits:
    return TRAITS.get(config.get("model_type", ""), Traits())


def class_name(config: Json) -> str:
    return str((config.get("architectures") or [""])[0])


def is_causal(config: Json, name: str) -> bool:
    """T5 and BART share the last of these endings with the models that read pictures or sound before their text."""
    two_stacks = any(part.get("is_encoder_decoder") or traits(part).spans for part in (config, text_config(config)))
    return name.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")) and not two_stacks


def check_config(config: Json, place: str) -> None:
    """Refuse a model whose config alone shows that new rows would not make new tokens."""
    text = text_config(config)
    if not isinstance(rows := text.get("vocab_size"), int):
        raise TokgraftError(f"{place} gives no single `vocab_size` as a whole number. Mend it, or use mapping.json.")
    reasons = []
    for part in parts(config):
        reasons += [f"by its `{key}`, the model {what}" for key, what in _REFUSED_KEYS.items() if part.get(key)]
    if text.get("hidden_size_per_layer_input") and text.get("vocab_size_per_layer_input", rows) != rows:
        reasons.append("by its `vocab_size_per_layer_input`, the model's layers have no rows for high ids")
    if "clip" in config.get("model_type", "") and text.get("eos_token_id") == 2:
        reasons.append("this CLIP takes the highest id of a text for its end")
    if reasons:
        raise TokgraftError(f"{place}: {reasons[0]}, so tokens can't be added to it. Use another model.")


def check_calibration(config: Json, place: str) -> None:
    if traits(config).listens:
        raise TokgraftError(
            f"{place} is a speech model, which learns from sound, and `calibrate` trains on text alone. "
            "Remove `calibrate`, and fine-tune the result on recordings."
        )


def is_quantised(config: Json) -> bool:
    return any(part.get("quantization_config") or part.get("quantization") for part in parts(config))


def quantised(place: str) -> TokgraftError:
    return TokgraftError(
        f"{place}: the embeddings or the head are quantised, so their rows can't be changed. "
        "Use the model at full precision as the base, and quantise the result."
    )
