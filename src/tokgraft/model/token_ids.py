"""Make a model's config and generation config agree with the tokenizer."""

from tokgraft.artifact.folder import Artifact
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import ROLES, Json
from tokgraft.model.architecture import traits

STAMP = "tokgraft_tokens"
"""In the config of an extended model: how many of its rows belong to tokens."""


def check_unextended(config: Json, first: int, place: str) -> None:
    """Rows that look spare may have been trained since an earlier extension."""
    if config.get(STAMP, 0) > first:
        raise TokgraftError(
            f"{place} is already extended to {config[STAMP]:,} tokens, and its rows from {first:,} up would be lost. "
            "Start from the base model."
        )


def stop_ids(built: Artifact, settings: Json) -> list[int]:
    """The end token, the ids on which the base stopped, and the copies of either."""
    idmap, end = built.idmap, built.vocab.ids.get(built.vocab.role("eos") or "")
    stops = [id for id in (end, *map(idmap.to_result, listed(settings.get("eos_token_id")))) if id is not None]
    return list(dict.fromkeys([*stops, *(row.id for row in idmap.rows if row.copy_of in stops)]))


def token_ids(settings: Json, built: Artifact, *, generation: bool) -> Json:
    """The keys to change in one config. If `generation` reads it, it lists every id to stop on."""
    tokenizer, is_new = built.vocab, built.idmap.is_new
    roles = {f"{role}_token_id": tokenizer.ids.get(tokenizer.role(role) or "") for role in ROLES}
    changes: Json = {}
    for key, id in roles.items():
        stated = key in settings or key in ("bos_token_id", "eos_token_id", "pad_token_id")
        old = listed(settings.get(key))
        if stated and (id not in old if id is not None else any(map(is_new, old))):
            changes[key] = id
    if generation and len(stops := stop_ids(built, settings)) > 1:
        changes["eos_token_id"] = stops
    for key in sorted(settings.keys() - roles.keys()):
        if key.endswith(("_token_id", "_token_index")) and any(map(is_new, listed(settings[key]))):
            raise TokgraftError(
                f"The model uses id {settings[key]} as its `{key}`, though its tokenizer has no such id, and a new "
                "token would take it. Add that token to the base's tokenizer, and build again."
            )
    if "pad_token_id" in changes and traits(settings).counts_from_pad:
        raise TokgraftError(
            f"A {settings['model_type']} model numbers its positions from its padding id, "
            "so another padding token would change every output. Remove the `pad` role from `special_tokens`."
        )
    return changes


def listed(ids: object) -> list[int]:
    return [id for id in (ids if isinstance(ids, list | tuple) else [ids]) if isinstance(id, int)]
