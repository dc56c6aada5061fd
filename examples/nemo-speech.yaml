# A speech tokenizer from a NeMo manifest, with the settings of NeMo's own script.
name: nemo-speech
corpus: examples/data/speech.jsonl
vocab_size: 256
trainer:
  model_type: unigram          # or bpe, char, word
  lower_case: true
  character_coverage: 1.0
  byte_fallback: false
  remove_extra_whitespaces: true
