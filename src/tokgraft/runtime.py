"""Segmentation at run time, for models that were trained on text cut into words."""

from tokgraft.settings import Runtime

CONFIG_KEY = "tokgraft_runtime"


def prepare(text: str, runtime: Runtime) -> str:
    raise NotImplementedError
