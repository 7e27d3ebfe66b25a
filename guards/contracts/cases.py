"""Guards on values as a person would state them: for each setting of a flag, the few rules that then apply."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...solver import Term, and_, not_, or_, to_python
from ...solver.terms.term import symbols_of
from ..conditions import solver_within
from ..minimizer import minimize
from ..trace import Assertion, Symbol, Trace, assumption_behind
from .check.value_messages import is_setting
from .space import Rule
from .specification import Specification

_MAX_CHECKS = 400


class Case(NamedTuple):
    when: Term | None  # None: always
    rule: Rule


def value_cases(contract: Specification) -> list[Case]:
    """Among requests that meet the guards, they mean the same as the contract's guards on values."""
    checks = contract.value_guards
    if len(checks) > _MAX_CHECKS or any(check.term.partial for check in checks):
        return [Case(None, check) for check in checks]
    symbols = _symbols(contract)
    solver = solver_within(symbols.values(), (), z3=False)
    by_flag: dict[Term | None, list[Rule]] = {None: []}
    for check in checks:
        options = check.term.args if check.term.op == "or" else ()
        flags = [each for each in options if all(is_setting(contract, name) for name in symbols_of(each))]
        rest = [each for each in options if each not in flags]
        when = solver.simplify(not_(or_(*flags))) if flags and rest else None
        by_flag.setdefault(when, []).append(check if when is None else check._replace(term=or_(*rest)))
    # The checks were simplified by the guards, so an end of a case's range may stand among those.
    own = [guard for guard in contract.guards if assumption_behind(guard.origins) is None and not guard.term.partial]
    for when, rules in by_flag.items():
        names = set() if when is None else set(symbols_of(*(rule.term for rule in rules)))
        rules += [guard for guard in own if names.issuperset(symbols_of(guard.term))]
    cases = [Case(when, rule) for when, rules in by_flag.items() for rule in _fewest(symbols, rules)]
    alike: dict[str, list[Case]] = {}
    for case in cases:
        alike.setdefault(to_python(case.rule.term), []).append(case)
    for same in alike.values():
        whens = [case.when for case in same if case.when is not None]
        if len(whens) > 1 and solver.entails(or_(*whens)).verdict == "implied":
            cases = [case for case in cases if case not in same] + [Case(None, same[0].rule)]
    return sorted(cases, key=lambda case: case.when is not None)


def said_by(contract: Specification, cases: Sequence[Case], guards: Iterable[Rule]) -> Iterator[Rule]:
    """The guards that only say that some setting of the flags will do, as the cases say better."""
    if any(case.when is not None for case in cases):
        terms = [case.rule.term if case.when is None else or_(not_(case.when), case.rule.term) for case in cases]
        solver = solver_within(_symbols(contract).values(), [and_(*terms)], z3=False)
        yield from (each for each in guards if not each.term.partial and solver.entails(each.term).verdict == "implied")


def _symbols(contract: Specification) -> dict[str, Symbol]:
    symbols = {name: Symbol(name) for name in contract.space.slots} | contract.symbols
    for name, data in contract.data_symbols.items():
        low, high = (end.value if end is not None and end.op == "const" else None for end in (data.min, data.max))
        symbols[name] = Symbol(name, low, high)
    return symbols


def _fewest(symbols: dict[str, Symbol], rules: list[Rule]) -> Iterator[Rule]:
    """The model's rules and ours are kept apart, so that each is blamed on the right one."""
    own = [rule for rule in rules if assumption_behind(rule.origins) is None]
    if own:
        used = {name: symbols[name]._replace(example=None) for name in symbols_of(*(rule.term for rule in own))}
        assertions = [Assertion(rule.term, str(number)) for number, rule in enumerate(own)]
        for guard in minimize(Trace(used, assertions), z3=False).guards:
            yield Rule(guard.term, tuple(each for origin in guard.origins for each in own[int(origin.name)].origins))
    if len(own) < len(rules):
        solver = solver_within(symbols.values(), (rule.term for rule in own), z3=False)
        yield from (rule for rule in rules if rule not in own and solver.entails(rule.term).verdict != "implied")
