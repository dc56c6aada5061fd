"""Every script imports this first. It loads tokgraft from the folder that the first argument names.

That way a conda environment needs only the package's dependencies, and sees nothing else of the host's.
"""

import gc
import importlib.util
import sys

gc.disable()  # Stages hold millions of strings and make few cycles.

spec = importlib.util.spec_from_file_location("tokgraft", f"{sys.argv[1]}/__init__.py")
assert spec is not None and spec.loader is not None
sys.modules["tokgraft"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["tokgraft"])

from tokgraft.planning import handing  # noqa: E402

if sys.argv[0].endswith(("calibrate.py", "model.py")):
    gc.enable()  # These run torch, and for long.
else:
    handing.hand_over()
    handing.lighten()

from tokgraft.planning.job import Job  # noqa: E402

__all__ = ["Job"]
