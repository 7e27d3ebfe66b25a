"""A contract's JSON. Released files depend on it: a key may be added, and none may change."""

import json
import math
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...dtypes import DTYPES
from ...errors import InputError
from ...slots import MAX_RANK, MAX_SIZE, shown_name
from ...trace import Basis, Container, Trait

Model = TypeVar("Model", bound=BaseModel)


def _unbounded(infinity: float) -> BeforeValidator:
    spellings = (infinity, *(sign + word for sign in ["-" * (infinity < 0)] for word in ("Infinity", "math.inf")))
    return BeforeValidator(lambda value: None if value in spellings else value)


Low, High = _unbounded(-math.inf), _unbounded(math.inf)
Size = Annotated[int, Field(ge=0, le=MAX_SIZE)]
Expression = Annotated[str, Field(description="An expression over the symbols and definitions.")]
DTypeList = Annotated[
    list[Annotated[str, Field(examples=list(DTYPES))]] | None,
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(description="The dtypes that it may have. null is unknown, and [] is impossible."),
]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class OriginEntry(_Strict):
    """Where a rule came from: an assertion, a node, or a file."""

    name: str
    line: int | None = None


class InputEntry(_Strict):
    """An input tensor. Each size is a constant or a symbol, and axes with the same symbol must be equal."""

    dtype: DTypeList = None
    dtype_of: str | None = Field(default=None, description="An input whose dtype it must have.")
    shape: Annotated[list[Size | str], Field(max_length=MAX_RANK)] | None = Field(description="null is any rank.")
    dim_names: list[str | None] | None = Field(default=None, description="What the source calls each axis.")
    default_shape: list[Size] | None = Field(default=None, description="Makes it optional: its shape when left out.")
    container: Container | None = Field(
        default=None,
        description="A sequence's shape starts with its length, and an optional's ends with 1 if it is given. "
        "The shape of a map, or of a sequence of any tensors, is its length.",
    )
    strides: list[Size | str] | None = None
    storage_offset: Size | str | None = None
    presumed: list[Trait] = Field(
        default=[],
        description="What is fixed by assumption and not by the model. Presumed strides must be contiguous.",
    )


class InitializerEntry(_Strict):
    """A constant of the model that a request may replace."""

    shape: Annotated[list[Size], Field(max_length=MAX_RANK)] | None = Field(description="null is any shape.")
    dtype: str | None = None
    relied_on: bool = Field(default=False, description="If so, no verdict on a request that replaces it is certain.")


class OutputEntry(_Strict):
    dtype: DTypeList = None
    dtype_of: str | None = Field(default=None, description="An input whose dtype it has.")
    shape: list[int | Expression] | None = Field(description="null is an unknown rank.")
    declared_shape: Annotated[list[Size | None], Field(max_length=MAX_RANK)] | None = Field(
        default=None, description="What the runtime reports before it runs, right or not. null is any size."
    )


class SymbolEntry(_Strict):
    """An inclusive range, which requests are checked against. null is unbounded, up to the limits of int64."""

    min: Annotated[int | None, Low] = None
    max: Annotated[int | None, High] = None
    example: int | None = Field(default=None, description="Its value in one valid request.")
    no_ones_from: int | None = Field(default=None, description="Below it, an axis inside the model has size 1.")


class MeaningEntry(_Strict):
    """How a request's values give a number."""

    how: Literal["at", "is", "min", "max", "sum", "position"] = Field(
        description="at: the element of `input` at the index `terms`. is: the value of terms[0]. min, max, sum: of all "
        "of `input`; or else of terms[0], as each position in `over` runs from 0 to below its count in terms[1:]."
    )
    input: str | None = None
    terms: list[int | Expression] = []
    over: Annotated[list[str], Field(max_length=8)] = []


class DataEntry(_Strict):
    """A number that the input shapes do not decide, with inclusive bounds. null is unbounded."""

    min: Annotated[int | Expression | None, Low] = None
    max: Annotated[int | Expression | None, High] = None
    origin: OriginEntry = Field(alias="from")
    value: MeaningEntry | None = Field(default=None, description="Without it, only running the model tells.")


class RuleEntry(_Strict):
    expr: Expression
    origins: list[OriginEntry] = Field(default=[], alias="from")


class PremiseEntry(_Strict):
    """What an assumption takes for granted."""

    assumption: str
    expr: Expression
    remark: str | None = None
    enforced: bool = Field(
        default=True, description="If not, a request that breaks it is admitted, but not for certain."
    )
    of_refusals: bool = Field(default=True, description="If not, a refusal is certain where it is broken too.")


class ContractDocument(_Strict):
    """What a model's inputs must look like, and what comes out."""

    model_config = ConfigDict(title="shapegate contract")

    format: Literal[1, 2]
    basis: Basis = Field(
        description="trace: one traced path. model: the whole valid set. partial: only refusals are certain. "
        "explored: only admissions are certain."
    )
    digest: str | None = Field(default=None, description="Of the source: sha256: and hexadecimal digits.")
    assumptions: list[str] = []
    premises: list[PremiseEntry] = []
    minimal: bool = Field(default=False, description="Whether every guard was shown to be needed.")
    inputs: dict[str, InputEntry]
    integers: dict[str, str] = Field(default={}, description="Inputs that are plain integers, and their symbols.")
    initializers: dict[str, InitializerEntry] = {}
    symbols: dict[str, SymbolEntry] = {}
    data_dependent: dict[str, DataEntry] = {}
    definitions: dict[str, Expression] = Field(
        default={}, description="Names for shared subterms. One is evaluated only where it is reached."
    )
    guards: list[RuleEntry] = Field(description="All must hold. One that is undefined does not.")
    outputs: dict[str, OutputEntry] = {}
    deferred: list[RuleEntry] = Field(default=[], description="Conditions on the numbers in data_dependent.")
    known_to_fail: Expression | None = Field(
        default=None, description="Where a refusal is certain, though a path is unexplored or a premise broken."
    )
    not_understood: list[OriginEntry] = Field(
        default=[], description="What it lacks, so that admissions are not certain."
    )
    notes: list[str] = []
    warnings: list[str] = []


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **ContractDocument.model_json_schema()}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2)


def validated(model: type[Model], document: Any) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        path, place = "", document
        for step in first["loc"]:  # it also names the members of unions, which are no part of the document
            if isinstance(place, list) and isinstance(step, int):
                if step >= len(place):
                    raise InputError("this list is too short", path=path.removeprefix(".")) from None
                path, place = f"{path}[{step}]", place[step]
            elif isinstance(place, dict) and (step in place or first["type"] == "missing"):
                path, place = f"{path}.{shown_name(str(step))}", place.get(step)
        message = {"extra_forbidden": "unknown key", "missing": "this key is required"}.get(first["type"], first["msg"])
        message = "expected a JSON object" if first["type"] == "model_type" else message
        raise InputError(message, path=path.removeprefix(".") or None) from None
