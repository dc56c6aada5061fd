"""Building from other programs, as docs/python.md has it."""

import doctest
import io
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.bases import SMOLLM2
from support.builds import python, write_config
from support.folders import contents, saved
from support.texts import DATA, ROOT

import tokgraft
from tokgraft.planning.locks import lock_name

pytestmark = pytest.mark.slow


def examples(language, base, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs/python.md").read_text("utf-8").replace(SMOLLM2, str(base))
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


def snakemake(folder, *flags, ok=True):
    command = [python(), "-m", "snakemake", "--cores", "2", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode == 0) == ok and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def quickly(monkeypatch):
    """`tokgraft.build` starts the Python that it runs on."""
    monkeypatch.setattr(sys, "executable", str(python()))


def test_importing_loads_nothing():
    code = "import sys; before = set(sys.modules); import tokgraft; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert [name for name in loaded if not name.startswith(("importlib", "warnings"))] == ["tokgraft"]


def test_the_manual(tmp_path, monkeypatch, quickly, qwen_style):
    monkeypatch.chdir(tmp_path)
    code = doctest.DocTestParser().get_doctest(examples("python", qwen_style, tmp_path), {}, "python.md", None, 0)
    outcome = doctest.DocTestRunner().run(code)
    assert outcome.attempted > 5 and not outcome.failed


def test_two_names_build_at_once_and_give_the_commands_bytes(tmp_path, quickly, llama_style, on_llama):
    config = {"base": llama_style, "new_tokens": 300, "special_tokens": ["<|tool|>"]}
    write_config(tmp_path, **config)
    other = config | {"name": "other", "corpus": DATA / "medical-zh.txt", "min_documents": 1}
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda each: tokgraft.build(each, tmp_path / "new"), [tmp_path / "config.yaml", other])
    assert second.folders == {300: tmp_path / "new/results/other/300"} and first.report.is_file() and not first.models
    assert contents(first.folders[300]) == contents(second.folders[300]) == contents(on_llama[300])
    assert any("template: bos" in note for note in second.notes)
    assert tokgraft.build(other, tmp_path / "new") == second
    with pytest.raises(tokgraft.TokgraftError, match="not finished"):
        tokgraft.build(other, tmp_path / "new", flags=["--dry-run"])


def test_an_error_is_its_cause(tmp_path, monkeypatch, quickly, capsys):
    monkeypatch.chdir(tmp_path)
    config = {"name": "test", "corpus": saved(tmp_path / "broken.jsonl", "{oops"), "new_tokens": 5}
    for arguments, options, cause in [
        ([config], {}, r"\A\S*broken.jsonl, line 1.*\Z"),
        ([config | {"corpus": "absent.txt"}], {}, r"\A.*absent.txt.*\Z"),
        (["absent.yaml"], {}, "absent.yaml"),
        ([config, config["corpus"]], {}, "workdir"),
        ([config], {"cores": 0}, "`cores` is 0"),
        ([config], {"flags": ["--coers"]}, r"\Aunrecognized arguments: --coers"),
    ]:
        with pytest.raises(tokgraft.TokgraftError, match=cause):
            tokgraft.build(*arguments, **options)
    with lock_name("test"), pytest.raises(tokgraft.TokgraftError, match="Another build is running"):
        tokgraft.build(config)
    assert "broken.jsonl" not in capsys.readouterr().err


def test_an_interrupt_stops_the_jobs(tmp_path, monkeypatch, llama_style):
    class Interrupting(io.StringIO):
        def write(self, line):
            if "segment" in line:
                os.kill(os.getpid(), signal.SIGINT)

    write_config(tmp_path, base=llama_style, new_tokens=50)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stderr", Interrupting())
    with pytest.raises(KeyboardInterrupt):
        tokgraft.build("config.yaml")
    lock_name("test").close()
    assert not (tmp_path / "results/test/50").exists()


def test_the_module_of_the_manual(tmp_path, llama_style):
    text = examples("snakemake", llama_style, tmp_path)
    saved(tmp_path / "Snakefile", 'configfile: "theirs.yaml"', text)
    saved(tmp_path / "theirs.yaml", "a_key_without_a_value:")
    snakemake(tmp_path)
    assert "1203" in (tmp_path / "vocabulary-size.txt").read_text()
    assert "Nothing to be done" in snakemake(tmp_path, "--cores", "1")
    assert "Built and verified" in snakemake(tmp_path, "results/medical/report.html")

    changed = "use rule base from tokenizer as tokenizer_base with:\n    threads: 1"
    second = text[text.index("module ") : text.index("rule count")]
    second = re.sub(r"(?<= )tokenizer", "second", second)
    saved(tmp_path / "Snakefile", text, changed, second.replace('"medical"', '"other"'))
    planned = snakemake(tmp_path, "--dry-run", "all", "second_all")
    assert "second_train" in planned and "tokenizer_train" not in planned
    saved(tmp_path / "Snakefile", text, second.replace("300", "200"))
    assert "its own `name`" in snakemake(tmp_path, ok=False)
    saved(tmp_path / "Snakefile", text.replace("    config:", '    prefix: "sub"\n    config:'))
    assert "takes no prefix" in snakemake(tmp_path, ok=False)


def test_a_module_ends_with_a_failed_jobs_cause(tmp_path, llama_style):
    text = examples("snakemake", llama_style, tmp_path)
    saved(tmp_path / "broken.jsonl", "{oops")
    saved(tmp_path / "Snakefile", text.replace("examples/data/medical-zh.txt", "broken.jsonl"))
    assert "broken.jsonl, line 1" in snakemake(tmp_path, ok=False).splitlines()[-1]
