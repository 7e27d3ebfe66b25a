"""Logs and errors in PyTorch's forms, written without it."""

from shapegate.frontends import ModelOptions, parse_all
from shapegate.guards import minimize

DYNAMIC = "I0102 03:04:05.678000 91 torch/fx/experimental/symbolic_shapes.py:100] "
SIZE = "L['x'].size()[0]"
GUARDS = "V0102 03:04:05.678000 91 torch/_dynamo/guards.py:200] "


def dynamic(*guards, id_="", sizes=(("s7", 16, "L['x'].size()[0]"),)):
    lines = [
        "create_env",
        *(f"create_symbol {name} = {value} for {source} [2, int_oo] (a.py:1 in make)" for name, value, source in sizes),
        *(
            f"eval {guard} [guard added] y = f(x)  # net.py:{n} in run (b.py:9 in view)"
            for n, guard in enumerate(guards)
        ),
        "produce_guards",
    ]
    return "".join(f"{DYNAMIC}{f'[{id_}] ' * bool(id_)}{line}\n" for line in lines)


def tree(id_, size, *guards, dtype="float32"):
    lines = [
        "TREE_GUARD_MANAGER:",
        "| +- LAMBDA_GUARD: hooks ids == None  # c.py:1 in init",
        f"| | +- TENSOR_MATCH: check_tensor(L['x'], Tensor, DispatchKeySet(CPU), torch.{dtype}, device=None, "
        f"requires_grad=False, size=[{size}], stride=[1])  # y = f(x)  # net.py:1 in run",
        *(f"+- LAMBDA_GUARD: {guard.replace('N', SIZE)}  # net.py:2 in run" for guard in guards),
        "",
    ]
    return "".join(f"{GUARDS}[{id_}] [__guards] {line}\n" for line in lines)


ERROR = """UserError: Constraints violated (n)! For more information, run with TORCH_LOGS="+dynamic".
  - Not all values of n = L['x'].size()[1] in the specified range 8 <= n <= 64 satisfy the generated guard \
(L['x'].size()[1] // 4) != 1.
  - Not all values of n = L['x'].size()[1] in the specified range 8 <= n <= 64 satisfy the generated guard \
(L['x'].size()[1] % 2) == 0.
Suggested fixes:
  _n = Dim('_n', min=2, max=16)
  n = 4*_n
"""


def meaning(text, **options):
    results = [minimize(trace) for trace in parse_all(text, options=ModelOptions(**options))]
    return [([g.expr for g in r.guards], r.diagnosis and [e and e[2:] for _, e in r.diagnosis.dims]) for r in results]
