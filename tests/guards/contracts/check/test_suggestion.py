import random

import pytest
from contract_cases import boxed, random_rules, valid_shapes, written

IMAGE = written({"x": ["b", 3, "h", "w"]}, ["b >= 1", "h % 32 == 0", "w % 32 == 0", "h >= 32", "32 <= w <= 2048"])
TEXT = written({"ids": ["b", "n"], "mask": ["b", "n"]}, ["b >= 1", "1 <= n <= 64"])
CACHES = {f"past.{layer}": ["b", 2, "p", 8] for layer in range(12)}


def decoder(*order):
    shapes = {"ids": ["b", "n"], "mask": ["b", "m"]}
    return written({name: shapes[name] for name in order} | CACHES, ["n >= 1", "n + p <= m", "n + p <= 64"])


def step(ids, mask, batch=1, past=0):
    return {"ids": ids, "mask": mask} | {name: [batch, 2, past, 8] for name in CACHES}


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ([2, 3, 720, 1270], [2, 3, 736, 1280]),
        ([1, 3, 225, 5000], [1, 3, 256, 2048]),
        ([1, 3, 33, 7], [1, 3, 32, 32]),  # padding would almost double it
        ([3, 480, 640], [1, 3, 480, 640]),
        ([5, 480, 640, 3], [5, 3, 480, 640]),
        ([480, 640, 3], [1, 3, 480, 640]),
        ([1, 480, 640, 4], [1, 3, 480, 640]),
        ([480, 640], [1, 3, 480, 640]),
        ([1, 4, 3, 64, 64], [4, 3, 64, 64]),
        ([-1, 3, 64, 64], [1, 3, 64, 64]),
    ],
)
def test_images(sent, meant):
    assert IMAGE.check({"x": sent}).suggestion == {"x": meant}


def test_padding_ends_on_the_round_size_of_a_run():
    contract = written({"x": ["h", "w"]}, ["h % 32 in (0, 29, 30, 31)", "w % 4 == 0"])
    assert contract.check({"x": [720, 250]}).suggestion == {"x": [736, 252]}


def test_channels_first_for_a_model_that_wants_them_last():
    contract = written({"x": ["b", "h", "w", 3]})
    assert contract.check({"x": [2, 3, 48, 64]}).suggestion == {"x": [2, 48, 64, 3]}


@pytest.mark.parametrize(
    ("sent", "size"),
    [
        ({"ids": [4, 500], "mask": [4, 500]}, [4, 64]),
        ({"ids": [4, 20], "mask": [1, 30]}, [4, 20]),
        ({"ids": [1, 20], "mask": [4, 20]}, [4, 20]),
        ({"ids": [4, 20]}, [4, 20]),
        ({"ids": [20], "mask": [20], "other": [1]}, [1, 20]),
    ],
)
def test_masks_match_their_texts(sent, size):
    assert TEXT.check(sent).suggestion == {"ids": size, "mask": size}


@pytest.mark.parametrize("order", [("ids", "mask"), ("mask", "ids")])
def test_a_decoders_mask_covers_the_cache_and_the_new_tokens(order):
    contract = decoder(*order)
    verdict = contract.check(step([8, 32], [1, 1]))
    assert verdict.suggestion == step([8, 32], [8, 32], 8) and verdict.nearest["ids"][0] == 1
    assert "Suggested: " in verdict.message and "; suggested: " in verdict.message
    assert contract.check(step([1, 4], [1, 4], past=20)).suggestion == step([1, 4], [1, 24], past=20)
    assert contract.check(step([4, 500], [4, 500], 4)).suggestion == step([4, 64], [4, 64], 4)


def test_the_batch_is_kept_where_a_smaller_one_would_be_nearer():
    verdict = written({"x": ["b", "n"]}, ["b * n <= 4096"]).check({"x": [8, 1000]})
    assert (verdict.nearest, verdict.suggestion) == ({"x": [4, 1000]}, {"x": [8, 512]})


def test_a_batch_is_known_by_its_name():
    contract = written({"x": ["n", "batch"]}, ["batch * n <= 4096"])
    assert contract.check({"x": [1000, 8]}).suggestion == {"x": [512, 8]}


def test_a_size_that_may_broadcast_follows_if_the_request_had_it_equal():
    contract = written({"x": ["b", "n"], "m": ["c", "k"]}, ["n <= 64", "k == n or k == 1"])
    assert contract.check({"x": [2, 90], "m": [2, 90]}).suggestion == {"x": [2, 64], "m": [2, 64]}
    assert contract.check({"x": [2, 90], "m": [2, 1]}).suggestion == {"x": [2, 64], "m": [2, 1]}


def test_nothing_is_suggested_without_a_clue_or_a_need():
    assert IMAGE.check({"y": [1]}).suggestion is None
    assert IMAGE.check({"x": [1, 3, 64, 64]}).to_json()["suggestion"] is None
    assert IMAGE.check({"x": [1, 3, 64, 65]}, nearest=False).suggestion is None


def test_rules_that_are_not_listed_are_counted():
    contract = written({f"x{n}": ["b"] for n in range(31)})
    verdict = contract.check({f"x{n}": [1 + bool(n)] for n in range(31)})
    assert len(verdict.violations) + verdict.more_violations == 30 and "And 27 more" in verdict.message


def test_against_brute_force_a_suggestion_is_valid_and_keeps_a_batch_that_can_be_kept():
    rng = random.Random(5)
    for _ in range(120):
        rules = random_rules(rng, "abc")
        contract, valid = boxed(rules, 12, "abc"), valid_shapes(rules, 12, "abc")
        sent = [rng.randint(1, 12) for _ in "abc"]
        if valid and tuple(sent) not in valid:
            meant = contract.check({"x": sent}, budget=10**6).suggestion["x"]
            assert tuple(meant) in valid, rules
            assert meant[0] == sent[0] or all(shape[0] != sent[0] for shape in valid), (rules, sent, meant)
