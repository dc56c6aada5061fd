# For `--sdm conda`. The workflow sets TOKGRAFT_CONSTRAINTS to constraints.txt beside this file.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint "${TOKGRAFT_CONSTRAINTS}"
      - huggingface-hub
      - jieba
      - jinja2
      - ml-dtypes
      - msgspec
      - numpy
      - protobuf
      - pyarrow
      - pydantic
      - pyyaml
      - regex
      - rjieba
      - safetensors
      - sentencepiece
      - tiktoken
      - tokenizers
      - transformers
      - webencodings
      - xopen
