"""Element types: their spellings, and what is known of a tensor's."""

from collections.abc import Iterable

from .errors import InputError

# The dtypes that a tensor may have. None is unknown, so any will do; the empty set is impossible.
DTypes = frozenset[str] | None

# Each dtype's name, and how ONNX, the Open Inference Protocol, Triton, NumPy and PyTorch otherwise spell it.
_OTHER_SPELLINGS = {
    "bool": "bool_ boolean",
    "int2": "",
    "int4": "",
    "int8": "i8",
    "int16": "i16 short",
    "int32": "i32 int",
    "int64": "i64 long",
    "uint2": "",
    "uint4": "",
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
    "float4_e2m1": "float4e2m1 float4_e2m1fn",
    "float6_e2m3": "float6e2m3 float6_e2m3fn",
    "float6_e3m2": "float6e3m2 float6_e3m2fn",
    "float8_e4m3fn": "float8e4m3fn",
    "float8_e4m3fnuz": "float8e4m3fnuz",
    "float8_e5m2": "float8e5m2",
    "float8_e5m2fnuz": "float8e5m2fnuz",
    "float8_e8m0": "float8e8m0 float8_e8m0fnu",
    "bfloat16": "bf16",
    "float16": "fp16 f16 half",
    "float32": "fp32 f32 float",
    "float64": "fp64 f64 double",
    "complex32": "chalf",
    "complex64": "cfloat",
    "complex128": "cdouble",
    "string": "bytes bytes_ str str_ object",
}
DTYPES = tuple(_OTHER_SPELLINGS)
SPELLINGS = {spelling: name for name, others in _OTHER_SPELLINGS.items() for spelling in (name, *others.split())}
SPELLINGS |= {spelling.upper(): name for spelling, name in SPELLINGS.items()}  # so that FP32 takes one look-up
PREFIXES = ("torch.", "numpy.", "np.", "jnp.", "tf.", "type_", "tensor(")


def find_dtype(spelling: str) -> str | None:
    """The name of the dtype that `FP32`, `torch.float`, `TYPE_FP32` or `tensor(float)` means, if there is one."""
    text = spelling.strip().lower()
    for prefix in PREFIXES:
        if text.startswith(prefix):
            text = text[len(prefix) :].removesuffix(")")
            break
    return SPELLINGS.get(text)


def parse_dtype(spelling: object, path: str | None = None) -> str:
    name = find_dtype(spelling) if isinstance(spelling, str) else None
    if name is None:
        raise InputError(f"{spelling!r:.60} is not a dtype; write one such as float32, FP16 or torch.int64", path=path)
    return name


def parse_dtypes(spellings: object, path: str | None = None) -> DTypes:
    """Reads one spelling, a list of them, or None for unknown."""
    if spellings is None:
        return None
    listed = spellings if isinstance(spellings, list | tuple | set | frozenset) else [spellings]
    return frozenset(parse_dtype(spelling, path) for spelling in listed)


def narrow(a: DTypes, b: DTypes) -> DTypes:
    """The dtypes that meet both constraints."""
    return b if a is None else a if b is None else a & b


def in_order(dtypes: Iterable[str]) -> list[str]:
    return sorted(dtypes, key=DTYPES.index)


def describe_dtypes(dtypes: DTypes) -> str:
    if dtypes is None:
        return "any dtype"
    if not dtypes:
        return "no possible dtype"
    *others, last = in_order(dtypes)
    return f"{', '.join(others)} or {last}" if others else last
