"""Write a whole checkpoint from the base's files and a built tokenizer. Only a `.nemo` needs torch."""

from collections.abc import Sequence
from pathlib import Path

from tokgraft.artifact.folder import Artifact
from tokgraft.config.groups import CheckpointOptions
from tokgraft.model.architecture import HEAD
from tokgraft.model.companions import companions, publishable, read_companion
from tokgraft.model.config_ids import CONFIG, GENERATION
from tokgraft.model.edit import Edit
from tokgraft.model.safetensors_io import Gathered, write_tensors
from tokgraft.model.source import ModelFiles
from tokgraft.util.files import read_folder, to_json, write


def write_checkpoint(
    source: ModelFiles,
    folder: Path,
    target: Path,
    options: CheckpointOptions,
    texts: Sequence[str],
    public: bool = False,
) -> Edit:
    """Make the new folder `target` hold the model of `source` with the tokenizer that was built in `folder`."""
    edit = plan_edit(source, folder, options, texts)
    write_files(files_beside_weights(source, edit, folder, public), target)
    if source.is_archive:
        from tokgraft.model.nemo_weights import write_archive

        write_archive(source.folder, source.model, edit, Artifact.load(folder), target)
        return edit
    tensors, growth = source.tensors, edit.growth
    plan = {name: (tensors[name], rule) for name, rule in edit.tensors.items()}
    if edit.untie and HEAD not in plan:
        plan[HEAD] = tensors[source.model.layout.inputs[0]], edit.output
    changed = {
        name: Gathered(old, growth.sources(len(old.open())), growth.made(old.open(), rule))
        for name, (old, rule) in plan.items()
    }
    write_tensors(tensors, changed, target)
    return edit


def plan_edit(source: ModelFiles, folder: Path, options: CheckpointOptions, texts: Sequence[str]) -> Edit:
    return Edit.of(source.model, Artifact.load(folder), options, texts)


def files_beside_weights(source: ModelFiles, edit: Edit, folder: Path, public: bool) -> dict[str, bytes]:
    if source.is_archive:
        return read_folder(folder)
    files = {name: read_companion(source.folder / name) for name in companions(source.folder, public)}
    configs = {CONFIG: {key: value for key, value in edit.config.items() if key != "tokenizer_class"}}
    configs |= {} if edit.generation is None else {GENERATION: edit.generation}
    configs |= {
        name: each for name, each in edit.processors.items() if name in files and each != source.model.processors[name]
    }
    return files | read_folder(folder) | {name: to_json(publishable(each)) for name, each in configs.items()}


def write_files(files: dict[str, bytes], target: Path) -> None:
    for name, data in files.items():
        write(target / name, data)
