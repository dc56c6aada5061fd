"""Make a model's config and generation config agree with the tokenizer."""

import hashlib
from collections.abc import Sequence

from tokgraft.artifact.folder import Artifact
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import ROLES, Json
from tokgraft.model.config_ids import listed
from tokgraft.model.init_rows import Growth
from tokgraft.util.files import to_json

STAMP = "tokgraft_tokens"
"""In the config of an edited model: how many of its rows belong to tokens."""
DIGEST = "tokgraft_vocabulary"
"""Once tokens were removed, their number no longer says which they are. This hash of them does."""

_ROLE_KEYS = {f"{role}_token_id": role for role in ROLES}


def stamp(config: Json, built: Artifact) -> Json:
    named = DIGEST in config or not built.idmap.appends_only
    return {STAMP: len(built.vocab.tokens)} | ({DIGEST: _digest(built.vocab.tokens)} if named else {})


def check_unedited(config: Json, base_tokens: Sequence[str], place: str) -> None:
    """An edited model is a base only for a tokenizer that was built on its own."""
    count, first = config.get(STAMP, 0), len(base_tokens)
    if DIGEST in config and config[DIGEST] != _digest(base_tokens[:count]):
        raise TokgraftError(
            f"{place} is already edited: its rows belong to other tokens than those of this tokenizer's base. "
            "Start from the base model, or build again with the edited model as `base`."
        )
    if count > first:
        raise TokgraftError(
            f"{place} is already extended to {count:,} tokens, and its rows from {first:,} up would be lost. "
            "Start from the base model."
        )


def moved_id(growth: Growth, key: str, id: int) -> int | None:
    """Where the id of a setting goes. A role loses an id that had no token and that a new token takes."""
    idmap = growth.idmap
    if (place := growth.place(id)) is not None:
        return place
    if id < idmap.base_size:
        token = next(each.token for each in idmap.removed if each.id == id)
        raise TokgraftError(
            f"The model uses id {id}, {token!r}, in its `{key}`, and this tokenizer has removed that token. "
            "Build again with this model's folder as `base`, which keeps it."
        )
    if idmap.is_new(id) and key not in _ROLE_KEYS:
        raise TokgraftError(
            f"The model uses id {id} as its `{key}`, though its tokenizer has no such id, and a new "
            "token would take it. Add that token to the base's tokenizer, and build again."
        )
    return None if idmap.is_new(id) else id


def stop_ids(built: Artifact, settings: Json) -> list[int]:
    """The end token, the ids on which `settings` stop, and the copies of either. All ids are the result's."""
    idmap, end = built.idmap, built.vocab.ids.get(built.vocab.role("eos") or "")
    stops = [id for id in listed([end, *listed(settings.get("eos_token_id"))]) if 0 <= id < len(idmap.kept)]
    copies = [row.id for row in idmap.rows if row.copy_of is not None and idmap.to_result(row.copy_of) in stops]
    return list(dict.fromkeys(stops + copies))


def role_ids(settings: Json, built: Artifact, *, generation: bool) -> Json:
    """The keys to change in a config whose ids have moved. If `generation` reads it, it lists every id to stop on."""
    tokenizer, changes = built.vocab, Json()
    for key, role in _ROLE_KEYS.items():
        id = tokenizer.ids.get(tokenizer.role(role) or "")
        if (key in settings or role in ("bos", "eos", "pad")) and id not in (None, *listed(settings.get(key))):
            changes[key] = id
    if generation and len(stops := stop_ids(built, settings)) > 1:
        changes["eos_token_id"] = stops
    return changes


def _digest(tokens: Sequence[str]) -> str:
    return hashlib.sha256(to_json(tokens, -1)).hexdigest()[:16]
