# Chinese on a Llama-style base. Name your own tokenizer.model, folder or hub id as the base.
name: llama-chinese
corpus: examples/data/medical-zh.txt
base: tokenizer.model
new_tokens: [300, 600]
scripts: Han                                # learn Han tokens only
required_terms: examples/data/glossary.txt
protect: examples/data/english.txt
template: bos
