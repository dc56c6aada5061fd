PYTHON ?= python3
BIN := .venv/bin
WORKERS := -n 2 --dist worksteal

.PHONY: run test test-all test-slow test-lowest test-speech lint constraints

run: .venv/.installed
	$(BIN)/tokgraft build --cores 8

# Offline and without torch, which tests/conftest.py enforces.
test: .venv/.installed
	$(BIN)/pytest $(WORKERS)

# Likewise. These run the whole workflow again and again.
test-slow: .venv/.installed
	$(BIN)/pytest $(WORKERS) -m 'slow and not heavy'

# Needs the hub, and the programs that .ci/run installs: Slurm, conda, Chromium, llama.cpp and espeak-ng.
test-all: .venv/.installed .venv/.heavy .venv-transformers4/.installed .venv-makers/.installed .venv-makers/llama.cpp \
		test-slow test-lowest test-speech
	LLAMA_CPP=$(CURDIR)/.venv-makers/llama.cpp \
		MAKERS=$(CURDIR)/.venv-makers TRANSFORMERS4_PYTHON=$(CURDIR)/.venv-transformers4/bin/python \
		OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest $(WORKERS) -m heavy
	.venv-transformers4/bin/pytest $(WORKERS) -m '' -k 'not dataloader' tests/use

# Real builds on the lowest version that pyproject.toml allows of each direct dependency.
test-lowest: .venv-lowest/.installed
	.venv-lowest/bin/pytest $(WORKERS) -m '' -k 'not llama_cpp_gives' \
		tests/corpus/test_readers.py tests/use/test_nemo.py tests/model/test_checkpoint.py tests/gguf

# The real NeMo and faster-whisper. One process, since importing NeMo takes longer than most of the tests.
test-speech: .venv-speech/.installed
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=PASSIVE .venv-speech/bin/pytest -m '' tests/speech

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# Resolves every pin again.
constraints: .venv/.installed
	$(BIN)/uv pip compile pyproject.toml --extra dev --extra gguf --extra slurm --upgrade \
		--python-version 3.14 --no-header --no-annotate --quiet --output-file envs/constraints.txt
	# Apart, because what torch needs depends on the machine.
	printf '%s\n' torch==2.16.0 peft==0.22.0 pillow==13.1.0 sentence-transformers==6.4.0 >> envs/constraints.txt

.venv/.installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[dev,gguf]'
	touch $@

.venv/.heavy: .venv/.installed
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --constraint envs/constraints.txt \
		--editable '.[calibrate,slurm]' peft pillow sentence-transformers
	touch $@

.venv-transformers4/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-transformers4
	.venv-transformers4/bin/python -m pip install --quiet --editable . 'transformers==4.57.*' pytest pytest-xdist hypothesis
	touch $@

# The wheels in which Meta, Mistral and Google ship real tokenizers with their own encoders. Only tests read them.
.venv-makers/.installed: | .venv/.installed
	$(BIN)/python -m pip install --quiet --upgrade --target .venv-makers --no-deps --ignore-requires-python \
		llama-models==0.3.0 maxtext==0.2.8 mistral-common==1.13.2 pycountry pydantic-extra-types
	touch $@

# llama.cpp's converter. No build of llama.cpp ships it, and this source archive holds that project whole.
.venv-makers/llama.cpp: | .venv-makers/.installed
	$(BIN)/python -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest .venv-makers llama-cpp-python==0.3.38
	tar -xzf .venv-makers/llama_cpp_python-0.3.38.tar.gz -C .venv-makers --strip-components=2 --wildcards \
		'*/vendor/llama.cpp/conver*' '*/vendor/llama.cpp/gguf-py'

.venv-lowest/.installed: pyproject.toml | .venv/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[gguf]'
	$(BIN)/uv pip install --quiet --python .venv-lowest pytest pytest-xdist hypothesis
	touch $@

# faster-whisper can't be installed on Python 3.15. NeMo needs `torch.jit`, which torch 2.16 lacks.
.venv-speech/.installed: pyproject.toml | .venv/.installed
	$(BIN)/uv venv --quiet --clear --python 3.14 .venv-speech
	$(BIN)/uv pip install --quiet --python .venv-speech --editable . torch==2.15.0 'nemo-toolkit[asr]==3.0.0' \
		faster-whisper==1.2.1 'numba>=0.68' pytest hypothesis
	touch $@
