"""The questions on one contract, as JSON. The routes for a contract in the body and for a stored one share them."""

from abc import abstractmethod
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ...guards import contracts
from ...guards.contracts import Contract, Region
from ...guards.contracts.boxes.problem import Mode
from ...guards.contracts.file.schema import High, Low, validated
from ...guards.contracts.questions.finder import DEFAULT_BUDGET
from ...guards.contracts.questions.samples import MAX_COUNT
from ...guards.exports import Target, emit
from ...guards.json_input import parse_json

Inputs = Annotated[
    dict[str, Any],
    Field(description='Each input\'s shape, or {"shape": ..., "dtype": ...}', examples=[{"x": [1, 3, 250, 256]}]),
]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT)]
Range = Annotated[tuple[Annotated[int | None, Low], Annotated[int | None, High]], Field(strict=False)]
Ranges = Annotated[
    dict[str, Range], Field(description="Inclusive ranges of axes; null is open", examples=[{"x:2,3": [64, 1080]}])
]


class Question(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @classmethod
    def example(cls) -> dict[str, Any]:
        """The least that a request must say."""
        return {
            key: field.examples[0] for key, field in cls.model_fields.items() if field.is_required() and field.examples
        }

    @abstractmethod
    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]: ...


class ShowQuestion(Question):
    """The contract as text for people."""

    all: Annotated[bool, Field(description="Every tensor and guard, with nothing merged or cut")] = False

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return {"text": contracts.describe(contract, everything=self.all)}


class CheckQuestion(Question):
    """The verdict on a request. A refusal is a 200 too, and other keys are ignored."""

    model_config = ConfigDict(extra="ignore")
    inputs: Inputs

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contract.check(self.inputs, budget=DEFAULT_BUDGET).to_json()


class NearestQuestion(Question):
    """The valid shapes with the least total change."""

    inputs: Inputs
    mode: Mode = "either"
    hold: list[str] = Field(default=[], description="Axes that must not change", examples=[["x:0"]])
    budget: int = Field(default=DEFAULT_BUDGET, ge=1, description="Steps of the search")

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        found = contracts.nearest(contract, self.inputs, mode=self.mode, hold=self.hold, budget=self.budget, z3=z3)
        return found.to_json()


class RegionQuestion(Question):
    ranges: Ranges = {}
    where: list[str] = Field(default=[], description="Conditions", examples=[["x.shape[2] <= x.shape[3]"]])
    aspect: str | None = Field(default=None, description="Width to height", examples=["16:9"])
    tolerance: float = Field(default=0.0, description="Of the aspect ratio, as a fraction of it")
    aspect_axes: str | None = Field(default=None, description="Height and width", examples=["x:2,3"])

    @property
    def region(self) -> Region:
        return Region(self.ranges, self.where, self.aspect, self.tolerance, self.aspect_axes)


class SampleQuestion(RegionQuestion):
    """Distinct, well-spread valid requests."""

    count: Count = 10
    seed: int = 0

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contracts.sample(contract, self.count, self.region, seed=self.seed, z3=z3).to_json()


class SizesQuestion(RegionQuestion):
    """Every valid size of one axis, from the smallest up."""

    axis: str = Field(examples=["x:2"])
    count: Count = 1000

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contracts.sizes(contract, self.axis, self.count, self.region, z3=z3).to_json()


class EdgesQuestion(RegionQuestion):
    """Requests that barely break a rule, and the valid ones next to them."""

    count: Count = 200

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contracts.edges(contract, self.count, self.region, z3=z3).to_json()


class SolveQuestion(RegionQuestion):
    """The inputs that give these output shapes."""

    outputs: dict[str, list[int | None]] = Field(description="null is any size", examples=[{"y": [None, 14, 14]}])
    count: Count = 5
    seed: int = 0

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contracts.solve(contract, self.outputs, self.count, self.region, seed=self.seed, z3=z3).to_json()


class MapQuestion(Question):
    """For each size of one axis, or each pair of two, a rule that refuses it."""

    axes: list[str] = Field(default=[], description="Rows and columns; by default the last two that vary")
    inputs: dict[str, Any] | None = Field(default=None, description="The other sizes; by default a valid request")
    ranges: Ranges = {}
    follow: bool = Field(default=True, description="Whether sizes that are tied to the axes change with them")

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return contracts.shape_map(contract, self.axes, self.inputs, self.ranges, follow=self.follow, z3=z3).to_json()


class EmitQuestion(Question):
    """The contract in another tool's language, and the rules that are lost there."""

    to: Target = Field(examples=["python"])
    ranges: Ranges = {}
    opt: dict[str, Any] = Field(
        default={},
        description="The request that trtexec tunes for. Inputs that it leaves out follow the others",
        examples=[{"x": [1, 3, 640, 640]}],
    )
    prefix: str = Field(default="shapegate", description="It starts the names in a C header")

    def answer(self, contract: Contract, z3: bool = True) -> dict[str, Any]:
        return emit(contract, self.to, ranges=self.ranges, opt=self.opt, prefix=self.prefix, z3=z3).to_json()


# By the last part of their routes' paths.
QUESTIONS: dict[str, type[Question]] = {
    "show": ShowQuestion,
    "check": CheckQuestion,
    "nearest": NearestQuestion,
    "sample": SampleQuestion,
    "sizes": SizesQuestion,
    "edges": EdgesQuestion,
    "solve": SolveQuestion,
    "map": MapQuestion,
    "emit": EmitQuestion,
}


def ask(kind: str, contract: Contract, body: bytes, z3: bool = True) -> dict[str, Any]:
    """Answers a question as it came over HTTP. An empty body takes the defaults. It can run in a worker."""
    return validated(QUESTIONS[kind], parse_json(body.strip() or b"{}")).answer(contract, z3)
