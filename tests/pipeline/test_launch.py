"""The Slurm profile, as Snakemake reads it."""

import re

import pytest
from snakemake.cli import parse_args
from support.bases import SMOLLM2
from support.builds import tokgraft, write_config

from tokgraft.planning.launch import PIPELINE, with_limits

SLURM = PIPELINE / "profiles/slurm"


@pytest.mark.parametrize(
    "flags",
    [
        ["--set-resources", "train:mem_mb=16000", "model:gpu=1"],
        ["--set-resources=train:mem_mb=16000", "--dry-run", "--set-resources", "model:gpu=1"],
    ],
)
def test_case_64_a_flag_changes_only_the_limits_that_it_names(flags):
    flags = [*flags, "--set-threads", "train=9", "--default-resources", "runtime=15"]
    found = parse_args(with_limits(flags, SLURM))[1]
    limits = {rule: {key: each.value for key, each in held.items()} for rule, held in found.set_resources.items()}
    assert limits["train"] == {"mem_mb": 16000, "runtime": 120} and limits["base"] == {"mem_mb": 2500}
    assert limits["model"] == {"mem_mb": 8000, "runtime": 60, "gpu": 1}
    assert (found.set_threads["train"].value, found.set_threads["segment"].value) == (9, 2)
    assert (found.default_resources["runtime"].value, found.default_resources["mem_mb"].value) == (15, 1500)


@pytest.mark.heavy
def test_case_64_a_cluster_needs_no_number_of_cores(tmp_path):
    write_config(tmp_path, base=SMOLLM2, new_tokens=10, checkpoint={"calibrate": True})
    flags = ["--set-resources", "model:mem_mb=32000", "--dry-run", "--quiet", "host"]
    done = tokgraft("build", "--profile", "slurm", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert re.search(r"mem_mb=32000.*runtime=60|runtime=60.*mem_mb=32000", done.stdout + done.stderr)
