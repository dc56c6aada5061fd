# IndoBART's layout: language tags and <mask> at fixed ids after a 40,000-piece model. Learned tokens follow them.
# Name IndoBART's own model file as the base.
name: indobart
corpus: examples/data/nusantara.txt
base: sentencepiece.bpe.model
new_tokens: 20                 # 0 gives the bare layout
special_tokens:
  - {token: "[java]", id: 40000}
  - {token: "[sunda]", id: 40001}
  - {token: "[indonesia]", id: 40002}
  - {token: "<mask>", id: 40003, role: mask, kind: special}
template: roberta
