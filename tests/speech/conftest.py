"""These tests have an environment of their own, .venv-speech. `make test-speech` fails there if it finds none."""

from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("nemo") else ["test_*.py"]
