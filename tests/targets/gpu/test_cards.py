"""The table of cards, against what Triton and torch say."""

import pytest

from explorer import targets
from explorer.targets.gpu import cards


@pytest.mark.parametrize("name", targets.names()[1:])
def test_every_offered_target_has_a_card_with_tritons_warp_size(name):
    assert cards.find(name).warp_size == targets.find(name).triton_target.warp_size


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("cuda:75", 65536),
        ("cuda:80", 166912),
        ("cuda:89", 101376),
        ("cuda:90", 232448),
        ("hip:gfx1100", 65536),
    ],
)
def test_shared_memory_limit_is_the_one_in_tritons_out_of_resources_error(name, limit):
    assert cards.find(name).shared_per_block == limit


def test_capability_is_spelt_as_torch_spells_it():
    names = ["cuda:86", "cuda:120", "hip:gfx90a", "hip:gfx942", "hip:gfx1100"]
    assert [cards.find(name).capability for name in names] == [(8, 6), (12, 0), (9, 0), (9, 4), (11, 0)]
