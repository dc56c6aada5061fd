"""The `datasets` library, which writes what our readers must read and loads what `encode` writes."""

import sys
from types import SimpleNamespace

import datasets
from datasets.utils import _dill

# Its hashing imports torch if `sys.modules` has that key, which the quick tests set to None.
_dill.sys = SimpleNamespace(modules={}, version_info=sys.version_info)
datasets.disable_progress_bars()
