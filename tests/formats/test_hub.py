"""Fetching a base from the real hub."""

import os

import pytest
from support.bases import SMOLLM2
from support.builds import tokgraft


@pytest.mark.heavy
def test_a_timeout_that_means_never_still_fetches(tmp_path):
    settings = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    done = tokgraft("encode", SMOLLM2, input="the\n", fresh=True, env=os.environ | settings)
    assert done.returncode == 0 and done.stdout.strip().isdigit(), done.stderr
