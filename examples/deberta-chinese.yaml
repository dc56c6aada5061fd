# A Chinese DeBERTa's tokenizer: unigram, from scratch, on text that is cut into words when it is encoded.
# From the checkout: snakemake --cores 8 --configfile examples/deberta-chinese.yaml
# Load the result with `tokgraft.Tokenizer`, since AutoTokenizer doesn't cut text. See docs/using.md.
name: deberta-chinese
corpus: examples/data/medical-zh.txt  # model-written prose, for demonstration only
vocab_size: 2000
boundaries: words
runtime: {lower_case: true, jieba: true, split_punctuation: true}
trainer:
  model_type: unigram
  remove_extra_whitespaces: true
  unk_piece: "[UNK]"
special_tokens:
  - {token: "[PAD]", role: pad, id: 0}
  - {token: "[CLS]", role: cls, id: 1}
  - {token: "[SEP]", role: sep, id: 2}
  - {token: "[UNK]", role: unk, id: 3}
  - {token: "[MASK]", role: mask}
template: bert
