# The example that `make run` builds. docs/config.md lists every key.
name: medical
corpus: examples/data/medical-zh.txt  # model-written prose, for demonstration only
base: HuggingFaceTB/SmolLM2-135M-Instruct
new_tokens: [500, 1000, 2000]
boundaries: phrases
min_documents: 3  # this text is tiny and public. Remove the line for your own; see docs/privacy.md
special_tokens: ["<|tool|>"]
