"""Each public function and class says what it takes and gives, and has an example that runs."""

import doctest
import inspect
import pkgutil
import re
import sys

import numpy as np
import pytest
from commands import needs_mpi

import cbl
import theory

METHODS = {
    "Network": [name for name in vars(cbl.Network) if not name.startswith("_")],
    "Problem": re.findall(
        r"\w+", "random planted read from_samples save assuming observe without then"
    ),
    "Operator": ["__call__", "encode", "decode"],
    "Result": [name for name in vars(cbl.Result) if not name.startswith("_")],
    "Agent": [name for name in vars(cbl.Agent) if not name.startswith("_")],
}
ELSEWHERE = "plot:sweep plot:panels deploy:DeliveryError paper.gallery:read paper.empirical:assess"
# Their fields are too many for a list, and each is explained where it is declared.
RECORDS = ("PaperConstants", "SharpConstants", "Moments", "Residuals", "Certificate")


def public():
    for package in (cbl, theory):
        for value in (getattr(package, name) for name in package.__all__):
            if value is cbl.rivals:
                yield from vars(value).values()
            elif inspect.ismodule(value):
                own = (v for name, v in vars(value).items() if not name.startswith("_"))
                yield from (v for v in own if getattr(v, "__module__", "") == value.__name__)
            else:
                yield value
    for kind, names in METHODS.items():
        yield from (getattr(getattr(cbl, kind), name) for name in names)
    yield from (pkgutil.resolve_name(f"cbl.{name}") for name in ELSEWHERE.split())


PUBLIC = [each for each in public() if inspect.isclass(each) or inspect.isroutine(each)]
PUBLIC = [each for each in PUBLIC if hasattr(each, "__qualname__")]
MPI_RUN = pytest.param(pkgutil.resolve_name("cbl.deploy.mpi:run"), marks=needs_mpi)
each_public = pytest.mark.parametrize("value", [*PUBLIC, MPI_RUN], ids=lambda v: v.__qualname__)


@each_public
def test_it_names_its_parameters_and_what_it_returns(value):
    text = inspect.getdoc(value)
    assert "Example:" in text
    if value.__name__ in (*RECORDS, "MessageError", "DivergenceError"):
        return
    signature = inspect.signature(value)
    listed = " ".join(re.findall(r"^    ([\w, ]+): ", text, re.M)).replace(",", "").split()
    names = [name for name in signature.parameters if name != "self" and name[0] != "_"]
    assert [name for name in names if name not in listed] == []
    if not inspect.isclass(value) and signature.return_annotation is not None:
        assert re.search("^(Returns|Yields):", text, re.M)


@each_public
def test_its_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = vars(sys.modules[value.__module__]) | {"cbl": cbl, "theory": theory, "np": np}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(value), names, "", None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
