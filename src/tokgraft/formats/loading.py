"""The one way in for anyone's tokenizer. It tells the formats apart, and each has a module that reads it."""

from pathlib import Path

from tokgraft.config.groups import BaseOptions
from tokgraft.families import spm
from tokgraft.families.classes import OF_NEMO
from tokgraft.families.editing import from_model
from tokgraft.families.from_spm import from_spm
from tokgraft.families.vocab import Vocab
from tokgraft.formats import deberta, huggingface, stored, vocab_files
from tokgraft.formats.layout import is_hub_folder, main_file
from tokgraft.formats.nemo_archive import model_bytes
from tokgraft.formats.raw_ids import model_file
from tokgraft.formats.sniffing import is_archive, kind_of
from tokgraft.formats.tekken import is_tekken, read_tekken
from tokgraft.util.text import read_object, read_settings


def read(
    path: Path,
    options: BaseOptions | None = None,
    *,
    exact: bool = True,
    to_extend: bool = False,
    to_run: bool = False,
    auto: object = None,
) -> Vocab:
    """Open a folder or a file, as a tokenizer whose `tokenizer.json` gives its ids.

    Without `exact`, a list of tokens with no algorithm is accepted too. `to_extend` refuses a class whose behaviour
    can't be kept. `to_run` is for a `Codec`, which also follows what no `tokenizer.json` can say. `auto` is the
    folder in transformers, if the caller has loaded that already.
    """
    options = options or BaseOptions()
    if is_hub_folder(path):
        vocab_files.check_options(path, options)
        return (_without_transformers(path) if to_run else None) or huggingface.read_folder(path, to_extend, auto)
    path = main_file(path)
    if kind_of(path) == "json":
        content = read_object(path)
        if isinstance(content, dict) and isinstance(content.get("model"), dict):
            vocab_files.check_options(path, options)
            return huggingface.read_file(path)
        if is_tekken(content):
            vocab_files.check_options(path, options)
            return vocab_files.from_ranks(path, read_tekken(path, content), options, exact)
        return vocab_files.from_json(path, content, options, exact)
    if model_file(path):
        vocab_files.check_options(path, options)
        proto = spm.parse(path, model_bytes(path))
        vocab = from_model(proto) if to_run else from_spm(spm.without_paths(proto))
        return vocab.configured(**{OF_NEMO: True}) if is_archive(path) and not to_run else vocab
    return vocab_files.from_lines(path, options, exact)


def _without_transformers(folder: Path) -> Vocab | None:
    """A folder that tokgraft wrote opens in a fraction of the time, and transformers misreads a Chinese DeBERTa's."""
    config = read_settings(folder / "tokenizer_config.json")
    if stored.is_ours(folder, config) and (built := stored.load(folder)).added.keys() <= built.ids.keys():
        built = stored.with_template_files(built, folder)
        return deberta.cutting(built, config) if deberta.is_asked_for(config) else built
    return stored.with_template_files(deberta.read(folder), folder) if deberta.is_asked_for(config) else None
