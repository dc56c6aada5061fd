"""The figures of a checkpoint, against a plain calculation with transformers."""

import math

import pytest
from support.torch_models import CAUSAL, extend, logits, tiny
from support.weights import built

from tokgraft.artifact.folder import Artifact
from tokgraft.artifact.idmap import NEW, IdMap, Removed, Row
from tokgraft.formats import stored

pytestmark = pytest.mark.heavy


def test_kl_agreement_and_bits_per_byte_follow_their_definitions(tmp_path):
    import torch

    from tokgraft.model.quality import Sample, Seen, compare, see

    base, model = (tiny(CAUSAL, "llama", initializer_range=0.5) for _ in range(2))
    result = Artifact.load(built(tmp_path / "built", [([4, 5], None), ([6, 7, 8], None)]))
    extend(model, tmp_path / "built")
    old = stored.load(built(tmp_path / "plain", []))
    new_text, old_text = "w9 n100 w9 n101 w4 w11", "w9 w4 w5 w9 w6 w7 w8 w4 w11"
    before, after = see(base, old, Sample([old_text], [])), see(model, result.vocab, Sample([new_text], []))
    assert isinstance(after, Seen)
    quality = compare(before, after, Sample([new_text], []), base, old, result)

    expected = logits(base, [2, 9, 4, 5, 9, 6, 7, 8, 4])[[1, 3, 4, 7, 8], :100].softmax(-1)
    whole = logits(model, [2, 9, 100, 9, 101, 4])[:, :102].softmax(-1)
    found = whole[1:, :100].clone()
    found[:, 4] += whole[1:, 100]
    found[:, 6] += whole[1:, 101]
    assert quality.kl > 0.1
    assert quality.kl == pytest.approx((expected * (expected / found).log()).sum(1).mean().item(), rel=0.01)
    assert quality.agreement == pytest.approx((expected.argmax(1) == found.argmax(1)).float().mean().item())
    nats = -torch.log(whole[range(6), [9, 100, 9, 101, 4, 11]]).sum().item()
    assert quality.bits_per_byte == pytest.approx(nats / math.log(2) / len(new_text), rel=1e-4)


def test_encodings_are_compared_only_where_both_have_read_the_same():
    from tokgraft.model.quality import _shared_ends

    # The base's 3 is gone, and is now spelled 1 2. The new 3 stands for 0 1.
    idmap = IdMap(4, [0, 1, 2, NEW], [Row(3, "ab", [0, 1])], [Removed(3, "bc", [1, 2])])
    assert _shared_ends([0, 1, 0, 3, 0, 0], [3, 0, 1, 2, 0, 0], idmap) == ([2, 3, 5], [1, 2, 5])


def test_loops_and_broken_text_are_told_from_sound_text():
    from tokgraft.model.generation import is_broken, loops

    sound = "患者的血压升高，医生建议每天测量两次。".encode()
    assert loops(b"the disease and " * 8) and not loops(sound) and not loops(b"")
    assert is_broken(sound[:4] + sound[6:]) and not is_broken(sound) and not is_broken(sound[:-1])


def test_sampling_is_seeded_stops_at_the_end_and_leaves_the_random_state():
    import torch

    from tokgraft.model.generation import continuations

    model, state = tiny(CAUSAL, "llama"), torch.get_rng_state()
    written = continuations(model, [[5], [5, 6, 7]] * 20, 30, 100, barred=range(20, 100))
    assert written == continuations(model, [[5], [5, 6, 7]] * 20, 30, 100, barred=range(20, 100))
    assert {id for ids in written for id in ids} == set(range(20)) - {2} and min(map(len, written)) < 30
    assert torch.equal(state, torch.get_rng_state())
