"""Every script imports this first. It loads tokgraft from the folder that the first argument names.

That way a conda environment needs only the package's dependencies, and sees nothing else of the host's.
"""

import gc
import importlib.util
import os
import sys

gc.disable()  # Stages hold millions of strings and make few cycles.
if not sys.argv[0].endswith("model.py"):
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its threads costs more than they save.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # transformers would spend seconds on it.

spec = importlib.util.spec_from_file_location("tokgraft", f"{sys.argv[1]}/__init__.py")
assert spec is not None and spec.loader is not None
sys.modules["tokgraft"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["tokgraft"])

from tokgraft.planning.job import Job  # noqa: E402

__all__ = ["Job"]
