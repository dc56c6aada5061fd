"""What the post-processor puts around a text."""

import json
import re
from collections.abc import Sequence

from tokenizers import processors

from tokgraft.config.groups import Template
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import ROLES, Vocab

TEMPLATES = {
    "none": Template("$A", "$A $B:1"),
    "bert": Template("{cls} $A {sep}", "{cls} $A {sep} $B:1 {sep}:1"),
    "roberta": Template("{bos} $A {eos}", "{bos} $A {eos} {eos} $B {eos}"),
    "bos": Template("{bos} $A", "{bos} $A {bos}:1 $B:1"),
    "eos": Template("$A {eos}", "$A {eos} $B:1 {eos}:1"),
}


def with_template[F: Vocab](tokenizer: F, template: Template | str) -> F:
    """Replace what the post-processor puts around texts. A preset names its tokens by role."""
    template = TEMPLATES[template] if isinstance(template, str) else template
    single = _filled(tokenizer, template.single)
    pair = _filled(tokenizer, template.pair) if template.pair else [*single, *_second(single)]
    names = {re.sub(r":\d+$", "", word) for word in single + pair if not word.startswith("$")}
    if absent := sorted(names - tokenizer.ids.keys()):
        raise TokgraftError(f"The template uses {absent[0]!r}, which is not a token. Add it to `special_tokens`.")
    try:
        processor = processors.TemplateProcessing(single, pair, [(name, tokenizer.ids[name]) for name in sorted(names)])
    except ValueError as error:
        raise TokgraftError(f"The template is not valid: {error}. Write it like `[CLS] $A [SEP] $B:1`.") from None
    inputs = ["input_ids", "token_type_ids", "attention_mask"] if _has_type_ids(template) else None
    tokenizer = tokenizer.edited(post_processor=json.loads(processor.__getstate__()))
    return tokenizer.configured(model_input_names=inputs) if inputs else tokenizer


def _has_type_ids(template: Template) -> bool:
    """BERT's models read type ids. Those of the other presets refuse the argument."""
    return template == TEMPLATES["bert"] or (template not in TEMPLATES.values() and ":1" in (template.pair or ""))


def _filled(tokenizer: Vocab, template: str) -> list[str]:
    def token_of(role: re.Match[str]) -> str:
        if token := tokenizer.role(role[1]):
            return token
        raise TokgraftError(f"The template needs a {role[1]} token. Add one to `special_tokens` with that role.")

    return [re.sub(rf"\{{({'|'.join(ROLES)})\}}", token_of, word) for word in template.split()]


def _second(single: Sequence[str]) -> list[str]:
    return [re.sub(r":\d+$", "", word).replace("$A", "$B") + ":1" for word in single]
