"""An exported program's admission is certain only where no index leaves its table. Eager is the judge."""

import pytest
from torch_sources import AUTO, archive_of, torch

from shapegate.frontends import parse
from shapegate.frontends.pytorch import trace_from_exported_program
from shapegate.guards.contracts import make_contract

ROWS = 12


class Indexing(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.table = function, torch.nn.Parameter(torch.ones(ROWS), requires_grad=False)
        self.register_buffer("fitting", torch.arange(30) % ROWS)
        self.register_buffer("leaving", torch.arange(30), persistent=False)

    def forward(self, x):
        torch._check(x.shape[0] != 3)  # a program without guards may have lost them
        return self.function(self, x, torch.arange(x.shape[0]))


def overwritten(m, x, i):
    j = i * 0
    j[1:].add_(i[1:])
    return m.table[j]


# With the greatest length up to 30 that is admitted for certain.
CASES = {
    "positions": (lambda m, x, i: torch.nn.functional.embedding(i[None] + 2, m.table[:, None]), 10),
    "wrapping": (lambda m, x, i: m.table[-1 - 2 * i], 6),
    "copied": (lambda m, x, i: m.table.clone().index_copy_(0, i, x), 12),
    "scattered": (lambda m, x, i: m.table.scatter_add(0, x.argsort(), x), 12),
    "relative": (lambda m, x, i: m.table[i[:, None] - i + 5], 7),
    "counted": (lambda m, x, i: m.table[(x > 0).cumsum(0)], 11),
    "clamped": (lambda m, x, i: m.table.index_fill(0, i.clamp(max=ROWS - 1), 0), 30),
    "buffer": (lambda m, x, i: m.table[m.fitting[: x.shape[0]]], 30),
    "long buffer": (lambda m, x, i: m.table[m.leaving[: x.shape[0]]], None),
    "overwritten": (overwritten, None),
    "no rule": (lambda m, x, i: torch.nn.functional.embedding_bag(i[None], m.table[:, None]), None),
    "item": (lambda m, x, i: m.table.select(0, i.max().item()), None),
    "divided": (lambda m, x, i: i // (9 - i), 9),
}


@pytest.mark.parametrize("name", CASES)
def test_what_is_admitted_for_certain_runs(name):
    function, longest = CASES[name]
    module = Indexing(function)
    program = torch.export.export(module, (torch.ones(5),), dynamic_shapes=({0: AUTO},))
    for trace in (parse(archive_of(program)), trace_from_exported_program(program)):
        contract = make_contract(trace, z3=False)
        verdicts = {n: contract.check({"x": [n]}) for n in range(31)}
        certain = [n for n, verdict in verdicts.items() if verdict.admitted and verdict.certain]
        assert max(certain, default=None) == longest
        for n in certain:
            module(torch.ones(n))
    if longest != 30:
        with pytest.raises((IndexError, RuntimeError)):
            module(torch.ones((longest or 20) + 1))


def test_an_input_of_indices_is_checked_by_its_values():
    program = torch.export.export(torch.nn.Embedding(ROWS, 2), (torch.zeros(3, dtype=torch.int64),))
    contract = make_contract(parse(archive_of(program)))
    verdicts = [contract.check({"input": {"shape": [3], "data": [0, n, 1]}}) for n in (-1, ROWS - 1, ROWS)]
    assert [verdict.admitted for verdict in verdicts] == [False, True, False]
    assert (verdicts[1].certain, contract.check({"input": [3]}).certain) == (True, False)
