"""The faults of faults*.toml go into the real code one at a time. The ledger must notice each."""

import ast
import inspect
import pkgutil
import sys
import tomllib
from functools import cache
from pathlib import Path
from types import CodeType

import numba
import pytest
from numba.core.dispatcher import Dispatcher

import cbl
from cbl.kernel import loop, monitor, threads
from cbl.paper.claims import entries

FILES = sorted(Path(__file__).parent.glob("faults*.toml"))
FAULTS = tomllib.loads("\n".join(file.read_text(encoding="utf-8") for file in FILES))


def edit(patch, target, old, new):
    def edited(text):
        assert text.count(old) == 1, f"{target} has changed, so this fault must be rewritten"
        return text.replace(old, new)

    entries()  # so that no module is first imported with the fault in it
    module_name, _, name = target.partition(":")
    module, found = pkgutil.resolve_name(module_name), pkgutil.resolve_name(target)
    source = inspect.getsource(module)
    function = inspect.unwrap(getattr(found, "fget", found))
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        patch.setattr(module, name, eval(edited(assigned(source, name)), vars(module)))
        return
    text = inspect.getsource(function)
    code = compile(source.replace(text, edited(text)), module.__file__, "exec")
    for part in name.split("."):
        (code,) = (c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == part)
    patch.setattr(function, "__code__", code)
    if isinstance(found, Dispatcher) or module is loop:
        recompile(module, patch)


def assigned(source, name):
    statements = (each for each in ast.parse(source).body if isinstance(each, ast.Assign))
    (value,) = (each.value for each in statements if ast.unparse(each.targets[0]) == name)
    return ast.unparse(value)


def recompile(module, patch):
    """Swap the module's compiled functions, wherever they are held, for ones with no cache."""
    patch.setattr("cbl.kernel.cache.Cache.save_overload", lambda *_: None)
    patch.setattr("cbl.kernel.cache.Cache.load_overload", lambda *_: None)
    patch.setattr("cbl.rules.row.stepping", cache(loop.stepping.__wrapped__))
    fresh = {
        id(each): numba.jit(**each.targetoptions)(each.py_func)
        for each in vars(module).values()
        if isinstance(each, Dispatcher) and each.__module__ == module.__name__
    }
    if module is monitor:  # it is compiled into the loop over steps
        driver = threads._watched_steps
        fresh[id(driver)] = numba.jit(**driver.targetoptions)(driver.py_func)
    holders = [each for name, each in sys.modules.items() if name.startswith("cbl.")]
    holders += [each for each in vars(module).values() if inspect.isclass(each)]
    for holder in holders:
        for name, value in list(vars(holder).items()):
            if isinstance(value, staticmethod) and id(value.__func__) in fresh:
                patch.setattr(holder, name, staticmethod(fresh[id(value.__func__)]))
            elif name == "row_functions":
                patch.setattr(holder, name, tuple(fresh.get(id(each), each) for each in value))
            elif id(value) in fresh:
                patch.setattr(holder, name, fresh[id(value)])


@cache
def sound(entry):
    """This also compiles what the entry needs, so that no fault stays in compiled code."""
    return cbl.verify(entry).as_recorded


@pytest.mark.parametrize("name", FAULTS)
def test_the_ledger_catches(name, monkeypatch):
    fault = dict(FAULTS[name])
    entry = fault.pop("caught_by")
    assert sound(entry)
    edit(monkeypatch, **fault)
    assert not cbl.verify(entry).as_recorded


@pytest.mark.parametrize(
    "name", ["Eq. 23 has δ for β", "α ignores the prior", "the stopping test skips an agent"]
)
def test_an_edit_that_changes_nothing_is_not_caught(name, monkeypatch):
    fault = FAULTS[name]
    edit(monkeypatch, fault["target"], fault["old"], fault["old"])
    assert cbl.verify(fault["caught_by"]).as_recorded
