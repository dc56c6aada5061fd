"""Run one stage: stage.py PACKAGE STAGE --name value...

The package is loaded from where the workflow has it, so a conda environment needs only its dependencies.
"""

import importlib.util
import os
import sys

package, stage, *flags = sys.argv[1:]
spec = importlib.util.spec_from_file_location("tokgraft", f"{package}/__init__.py")
assert spec is not None and spec.loader is not None
sys.modules["tokgraft"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["tokgraft"])

# Every output is closed by now, and freeing millions of objects one by one would only take time.
os._exit(importlib.import_module("tokgraft.planning.job").run(stage, flags))
