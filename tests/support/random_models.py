"""Random traces that look like a model's: a few layers run on one example, recording each branch that they take."""

import math

from python_source import value_of


class _Tracer:
    def __init__(self, rng):
        self.rng, self.point, self.asserts = rng, {}, []
        self.shape = self.tensor("x", [rng.choice([1, 2, 3, 4, 6, 7, 8, 12, 16]) for _ in range(rng.randint(2, 3))])

    def value(self, source):
        return value_of(source, self.point)

    def branch(self, condition):
        verdict = self.value(condition)
        if verdict is not None:
            self.asserts.append(condition if verdict else f"not ({condition})")

    def tensor(self, name, sizes):
        shape = [f"{name}_size{axis}" for axis in range(len(sizes))]
        self.point |= dict(zip(shape, sizes, strict=True))
        for size in shape:
            for special in self.rng.sample([0, 1], self.rng.choice([0, 1, 2, 2])):
                self.branch(f"{size} == {special}")
        return shape

    def axis(self):
        return self.rng.randrange(len(self.shape))

    def elements(self):
        return f"({' * '.join(self.shape)})"

    def convolution(self):
        axis, rng = self.axis(), self.rng
        for _ in range(rng.randint(1, 3)):
            kernel, stride, padding = rng.choice([1, 2, 3, 5]), rng.choice([1, 2, 2, 3]), rng.randint(0, 2)
            span = f"{self.shape[axis]} + {2 * padding} - {kernel}"
            if self.value(span) >= 0:
                self.branch(f"{span} >= 0")
                steps = rng.choice([f"({span}) // {stride}"] * 3 + [f"-(-({span}) // {stride})"])
                steps = f"math.ceil(({span}) / {stride})" if rng.random() < 0.05 else steps
                self.shape[axis] = f"({steps} + 1)"
                self.branch(f"{self.shape[axis]} {rng.choice(['== 1', '== 0', '> 0'])}")

    def skip_connection(self):
        size, scale, shift = self.shape[self.axis()], self.rng.choice([2, 2, 3, 4]), self.rng.randint(0, 2)
        restored = f"({size} + {shift}) // {scale} * {scale}"
        self.branch(self.rng.choice([f"{restored} == {size}", f"({size} + 1) // 2 == ({restored} + 1) // 2"]))

    def padding(self):
        axis, multiple = self.axis(), self.rng.choice([2, 4, 7, 8])
        amount = f"({multiple} - {self.shape[axis]} % {multiple}) % {multiple}"
        self.branch(f"{amount} > 0")
        self.shape[axis] = f"({self.shape[axis]} + {amount})"

    def reshape(self):
        rng, elements = self.rng, self.elements()
        size = rng.choice(self.shape)
        divisor = rng.choice(["2", "3", "4", size, f"({size} * 2)", f"({size} // 2)", rng.choice(list(self.point))])
        self.branch(f"{divisor} == 0")
        self.branch(f"{elements} % {divisor} == 0")
        if self.value(f"{elements} % {divisor}") == 0:
            self.shape = [f"({elements} // {divisor})", divisor]
            self.branch(f"{self.elements()} == {elements}")

    def fixed_size(self):
        size = " * ".join(self.rng.sample(self.shape, self.rng.randint(1, 2)))
        self.branch(f"{size} == {self.value(size)}")

    def overflow_check(self):
        for _ in range(self.rng.randint(1, 3)):
            size = f"{self.rng.choice([1, 2, 3, 64])} * {self.rng.choice([self.elements(), *self.shape])}"
            limit = self.rng.choice([2**31 - 1, 2**31 - 1, 65535, self.value(size) * 2 + 3])
            self.branch(f"{size} {self.rng.choice(['<', '<='])} {limit}")

    def strides(self):
        sizes = [name for name in self.point if name.startswith("x_size")]
        strides = [size.replace("size", "stride") for size in sizes]
        for axis in reversed(range(len(sizes))):
            dense = math.prod(self.point[size] for size in sizes[axis + 1 :])
            self.point.setdefault(strides[axis], dense + (self.rng.random() < 0.15))
            inner = sizes[axis + 1 :]
            expected = self.rng.choice([inner, inner[:1] + strides[axis + 1 : axis + 2]])
            relation = self.rng.choice(["==", "==", "==", ">="])
            self.branch(f"{strides[axis]} {relation} {' * '.join(expected) or 1}")
        if self.rng.random() < 0.4:
            last = " + ".join(f"{stride} * ({size} - 1)" for size, stride in zip(sizes, strides, strict=True))
            self.branch(f"1 + {last} {self.rng.choice(['<= 2147483647', f'== {self.elements()}'])}")

    def broadcast(self):
        axis, name = self.axis(), f"y{len(self.point)}"
        size = self.shape[axis]
        [other] = self.tensor(name, [self.rng.choice([1, self.value(size), self.value(size)])])
        if self.rng.random() < 0.5:
            self.branch(f"{size} == {other}")
        else:
            self.branch(f"{size} == {other} or {size} == 1 or {other} == 1")
            self.shape[axis] = self.rng.choice([f"max({size}, {other})", f"({other} if {size} == 1 else {size})"])

    def concatenation(self):
        axis = self.axis()
        [other] = self.tensor(f"y{len(self.point)}", [self.rng.randint(1, 6)])
        self.shape[axis] = f"({self.shape[axis]} + {other})"

    def slicing(self):
        axis, end = self.axis(), self.rng.choice(["4", "8", *self.shape])
        self.branch(f"{self.shape[axis]} {self.rng.choice(['<', '<=', '!='])} {end}")
        self.shape[axis] = f"min({self.shape[axis]}, {end})"


_LAYERS = (
    _Tracer.convolution, _Tracer.convolution, _Tracer.skip_connection, _Tracer.padding, _Tracer.reshape,
    _Tracer.fixed_size, _Tracer.overflow_check, _Tracer.strides, _Tracer.broadcast, _Tracer.concatenation,
    _Tracer.slicing,
)  # fmt: skip


def model_trace(rng):
    tracer = _Tracer(rng)
    for _ in range(rng.randint(2, 6)):
        if len(tracer.elements()) < 300:  # the source is a tree, and doubles with some layers
            rng.choice(_LAYERS)(tracer)
    symbols = {name: {} for name in tracer.point}
    return {"symbols": symbols, "asserts": tracer.asserts, "outputs": {"out": tracer.shape}}, tracer.point
