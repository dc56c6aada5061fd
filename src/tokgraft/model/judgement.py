"""Put a checkpoint's figures into words, and say whether the model is poor."""

from collections.abc import Iterator

from tokgraft.model.record import Calibration, Quality, Record

TEXTS = {"heldout": "held-out", "protected": "protected"}

_POOR_KL = {"heldout": 0.5, "protected": 0.2}
_POOR_DISTANCE = 0.06
_POOR_REPLIES = 0.25
"""By this share of all replies, more loop or are broken than of the base's."""


def describe(quality: Quality) -> str:
    parts = []
    if quality.kl is not None:
        parts.append(f"KL {quality.kl:.2f}, agreement {quality.agreement:.0%}")
    if quality.distance is not None:
        parts.append(f"distance {quality.distance:.3f} from the base's vectors")
    if quality.bits_per_byte is not None:
        parts.append(f"{quality.bits_per_byte:.3f} bits per byte (base {quality.base_bits_per_byte:.3f})")
    if wrote := quality.writing:
        parts.append(f"{wrote.per_step:.2f} base tokens a step")
        parts.append(f"of {wrote.replies} replies {wrote.looping} loop (base {wrote.base_looping})")
        parts[-1] += f" and {wrote.broken} are broken UTF-8 (base {wrote.base_broken})"
    return ", ".join(parts)


def dropped(calibration: Calibration) -> str:
    """Why a calibration was not kept."""
    if calibration.steps:
        return "Calibration made held-out text worse, so it was dropped. Try a larger corpus, or more `tokens`."
    return "No new token is spelled by tokens of the base, so there is nothing to calibrate."


def verdict(record: Record) -> str | None:
    """Why a model is poor and what to do next, if it is."""
    faults = [
        f"on {TEXTS[name]} text {fault}" for name, each in record.quality.items() for fault in _faults(name, each)
    ]
    if not faults:
        return None
    if record.calibration is None:
        remedy = "Set `checkpoint: {calibrate: true}`, or fine-tune it"
    else:
        remedy = "Give `checkpoint` more `tokens`, add fewer new tokens, or fine-tune it"
    safer = "; `writes: false` is the safest way to shorter prompts" * any(
        each.writing and each.writing.per_step > 1 for each in record.quality.values()
    )
    return f"The model is still poor: {', and '.join(faults)}. {remedy}{safer}."


def _faults(name: str, quality: Quality) -> Iterator[str]:
    """A figure that is not a number is a fault too."""
    if quality.kl is not None and not quality.kl <= _POOR_KL[name]:
        yield f"its KL from the base is over {_POOR_KL[name]}"
    if quality.distance is not None and not quality.distance <= _POOR_DISTANCE:
        yield f"its vectors are over {_POOR_DISTANCE} from the base's"
    if wrote := quality.writing:
        if wrote.looping - wrote.base_looping > _POOR_REPLIES * wrote.replies:
            yield "it loops far more often than the base"
        if wrote.broken - wrote.base_broken > _POOR_REPLIES * wrote.replies:
            yield "it writes broken UTF-8 far more often than the base"
