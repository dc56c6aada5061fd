"""What a folder's mapping.json claims, checked against both vocabularies."""

from pathlib import Path

from tokgraft.artifact.folder import lineage
from tokgraft.artifact.idmap import IdMap
from tokgraft.artifact.manifest import Check, Finding
from tokgraft.artifact.names import MANIFEST, MAPPING
from tokgraft.errors import TokgraftError
from tokgraft.families.vocab import Vocab
from tokgraft.util.text import read_settings
from tokgraft.verify import removals
from tokgraft.verify.sweep import mapped

_FITS = Check("mapping_fits", 1, "mapping.json fits both vocabularies")


def checked_map(path: Path, result: Vocab, base: Vocab) -> tuple[IdMap, list[Finding]]:
    """The map to judge a tokenizer by. Unless the folder has a sound one, it is that of appending."""
    appending, data = IdMap.appending(len(base.tokens), len(result.tokens)), lineage(path).get(MAPPING)
    if data is None:
        return appending, []
    try:
        claimed = IdMap.parse(data, len(result.tokens))
    except TokgraftError as error:
        return appending, [_FITS.found(1, "file", [str(error)])]
    faults = list(claimed.faults(result.tokens))
    if not faults and claimed.base_size != len(base.tokens):
        if claimed.appends_only and read_settings(path / MANIFEST).get("first_new_id") == claimed.base_size:
            return appending, [_FITS.skipped("the folder was built on another base")]
        faults.append(f"its base has {claimed.base_size:,} tokens, and this one {len(base.tokens):,}")
    if not faults and not claimed.appends_only:
        named = zip(claimed.base_tokens(result.tokens), base.tokens, strict=True)
        faults += [f"it takes {told!r} for the base's {token!r}" for told, token in named if told != token]
    findings = [_FITS.found(len(claimed.kept), "ids", faults)]
    if faults:
        return appending, findings
    findings.append(mapped(result, base, claimed))
    if not claimed.appends_only:
        # Every mode keeps the order of what stays. No file says which other promises about ids were made.
        findings.append(removals.rightly_removed(result, base, claimed, "trim", _slots(result, base, claimed)))
        findings.append(removals.still_reachable(result, base))
    return claimed, findings


def _slots(result: Vocab, base: Vocab, idmap: IdMap) -> set[str]:
    """The unused tokens that are gone, as far as new special tokens can have taken their places."""
    used = base.named | base.byte_tokens
    unused = [each.token for each in idmap.removed if each.token not in used]
    slots = [token for token in unused if token in base.reserved] + list(filter(base.is_spare, unused))
    return set(slots[: sum(row.token in result.reserved for row in idmap.rows)])
