# The example that `make run` builds. docs/config.md lists every key.
name: medical
corpus: examples/data/medical-zh.txt  # model-written prose, for demonstration only
base: HuggingFaceTB/SmolLM2-135M-Instruct
new_tokens: [500, 1000, 2000]
boundaries: phrases
special_tokens: ["<|tool|>"]
