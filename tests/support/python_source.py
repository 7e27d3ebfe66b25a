"""What Python's own `eval` makes of a JSON trace. Nothing here uses the product."""

import functools
import math

SCOPE = {"__builtins__": {}, "math": math} | {f.__name__: f for f in (min, max, abs, int, float, round)}


@functools.lru_cache(maxsize=1000)
def _compiled(source):
    return compile(source, "source", "eval")


def value_of(source, point):
    """None where Python raises. Named steps are assigned in a copy of the point."""
    try:
        return eval(_compiled(source), SCOPE, dict(point) if ":=" in source else point)
    except (ArithmeticError, ValueError):
        return None
    except TypeError as error:
        if "complex" in str(error):  # a root of a negative number
            return None
        raise


def conjunction(sources):
    return " and ".join(f"({source})" for source in sources) or "True"


def conditions_of(document):
    """The source of each assertion by its name, declared ranges included."""
    conditions = {}
    for name, fields in document["symbols"].items():
        if "min" in fields or "max" in fields:
            for key, operator, bound in [("min", ">=", fields.get("min", 0)), ("max", "<=", fields.get("max"))]:
                if bound is not None:
                    conditions[f"symbols.{name}.{key}"] = f"{name} {operator} {bound}"
    return conditions | {f"asserts[{index}]": source for index, source in enumerate(document["asserts"])}


def naturals_of(document):
    """The symbols without a declared range, which are taken to be non-negative."""
    return [name for name, fields in document["symbols"].items() if "min" not in fields and "max" not in fields]
