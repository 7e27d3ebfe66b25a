"""No index leaves its table unseen: either the limit is found, or the contract says that it is not certain."""

import pytest
from needs import need_module

torch = need_module("torch")

from torch.nn import functional  # noqa: E402

from shapegate.frontends.pytorch.exploring import explore  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = 37  # far from the sizes that confirm a region


def table():
    return torch.zeros(ROWS)


def places(x):
    return torch.arange(x.shape[0])


def runs(function, *arguments):
    try:
        function(*arguments)
    except (IndexError, RuntimeError):
        return False
    return True


FOUND = {
    "index_copy_": lambda x: table().index_copy_(0, places(x), x),
    "index_fill": lambda x: table().index_fill(0, places(x), 1),
    "index_add": lambda x: table().index_add(0, places(x), x),
    "scatter_add": lambda x: table().scatter_add(0, places(x), x),
    "put": lambda x: table().put(places(x), x),
    "bags": lambda x: functional.embedding_bag(places(x)[None], table()[:, None]),
    "sorted": lambda x: table()[x.argsort()],
    "permuted": lambda x: table()[torch.randperm(x.shape[0])],
    "a counter in a buffer": lambda x: table()[torch.tensor([2]).add_(x.shape[0])],
}
NOT_FOUND = {
    "the greatest's place": lambda x: table()[x.argmax()[None]],
    "no rule": lambda x: torch.searchsorted(x, x, sorter=places(x) + x.shape[0] // ROWS),
    "computed from values": lambda x: table()[(x * 3).long()],
    "computed from sizes": lambda x: table()[torch.linspace(0, x.shape[0], 3).long()],
    "no least value": lambda x: table()[(-places(x).float()).long().clamp(max=3)],
}


@pytest.mark.parametrize("name", FOUND)
def test_a_table_limits_the_size(name):
    found = explore(lambda x: FOUND[name](x), {"x": torch.ones(3)}, max_regions=9)
    assert found.complete
    for size in (*range(1, ROWS + 3), 5000):
        verdict = found.contract.check({"x": [size]}, nearest=False)
        assert (verdict.admitted, verdict.certain) == (runs(FOUND[name], torch.ones(size)), True)


@pytest.mark.parametrize("name", NOT_FOUND)
def test_an_index_that_is_not_followed_is_never_admitted_for_certain(name):
    found = explore(lambda x: NOT_FOUND[name](x), {"x": torch.ones(3)}, max_regions=9)
    x = torch.arange(ROWS + 2.0)
    verdict = found.contract.check({"x": x}, nearest=False)
    assert not runs(NOT_FOUND[name], x)
    assert not (verdict.admitted and verdict.certain)
    assert not found.complete or "unpadded" in found.contract.assumptions


def test_a_region_too_large_to_confirm_is_unknown():
    found = explore(lambda x: x.view(-1, 2) if x.shape[0] > 1 << 30 else x, {"x": torch.ones(3)})
    assert not found.complete
    assert [found.contract.check({"x": [(1 << 30) + more]}).certain for more in (0, 1, 2)] == [True, False, False]


def test_the_values_of_an_input_that_indexes_are_checked():
    contract = explore(lambda x, at: x[at + 1], {"x": torch.ones(9), "at": torch.tensor([7, 2])}).contract
    assert contract.check({"x": [4], "at": [2]}).needs == ("at",)
    for value in range(-7, 5):
        at = torch.tensor([0, value])
        verdict = contract.check({"x": [4], "at": at}, nearest=False)
        assert (verdict.admitted, verdict.certain) == (runs(torch.ones(4).__getitem__, at + 1), True)


def test_positions_counted_from_a_mask_are_limited_as_if_unpadded():
    def model(tokens, mask):
        return tokens + table()[mask.cumsum(1) * mask]

    found = explore(model, {"tokens": torch.ones(2, 3), "mask": torch.tensor([[0, 1, 1], [1, 1, 1]])})
    fits, past = (found.contract.check({"tokens": [1, n], "mask": [1, n]}) for n in (ROWS - 1, ROWS))
    assert (found.complete, fits.admitted, past.admitted, past.certain) == (True, True, False, False)
    assert "unpadded" in past.doubts[0]
