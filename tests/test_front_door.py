import subprocess
import sys
from importlib.metadata import version

import pytest

import shapegate
from shapegate import frontends, guards
from shapegate.guards import contracts

HOMES = {
    frontends: ["read", "parse"],
    guards: ["minimize", "Trace", "InputError"],
    contracts: ["make_contract", "Contract"],
}


def test_importing_it_loads_nothing_else():
    program = "import sys; before = set(sys.modules); import shapegate; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["shapegate"]


def test_it_gives_the_names_of_the_packages():
    expected = {name: getattr(home, name) for home, names in HOMES.items() for name in names}
    expected["__version__"] = version("shapegate")
    assert {name: getattr(shapegate, name) for name in shapegate.__all__} == expected
    assert set(expected) <= set(dir(shapegate))


def test_a_misspelt_name_is_an_error():
    with pytest.raises(AttributeError, match="minimise"):
        shapegate.minimise  # noqa: B018
