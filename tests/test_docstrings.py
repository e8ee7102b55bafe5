"""Every public name says what it takes and gives, and every example in a docstring runs."""

import ast
import doctest
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import tatonne
from tatonne.core.schemas import meaning_of
from tatonne.core.spec import Spec

SOURCE = Path(tatonne.__file__).parent
FILES = sorted(SOURCE.rglob("*.py"))


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


def gaps_in_function(function, docstring, has_result=True):
    """What its docstring fails to say."""
    if not docstring:
        return ["a docstring"]
    signature = inspect.signature(function)
    arguments = [name for name in signature.parameters if name not in ("self", "cls") and not name.startswith("_")]
    gaps = [f"Args: {name}" for name in arguments if not re.search(rf"^\s+\**{name}:", docstring, re.MULTILINE)]
    # With no arguments, the summary has nothing to tell but the result.
    gives = has_result and arguments and signature.return_annotation not in (None, "None")
    return gaps + (["Returns"] if gives and not re.search(r"^(Returns|Yields):", docstring, re.MULTILINE) else [])


def gaps_in_class(cls):
    if not cls.__doc__:
        yield "a docstring"
    if issubclass(cls, Spec):
        yield from (name for name, field in cls.model_fields.items() if not (field.exclude or meaning_of(cls, name)))
    elif "def __init__" in inspect.getsource(cls):
        docstring = f"{inspect.getdoc(cls)}\n{inspect.cleandoc(cls.__init__.__doc__ or '')}"
        yield from gaps_in_function(cls.__init__, docstring, has_result=False)
    for name, member in vars(cls).items():
        is_override = any(hasattr(base, name) for base in cls.__mro__[1:])
        if name.startswith("_") or is_override:
            continue
        if isinstance(member, property | cached_property) and not member.__doc__:
            yield f"{name}: a docstring"
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            yield from (f"{name}: {gap}" for gap in gaps_in_function(function, inspect.getdoc(function)))


@pytest.mark.parametrize("package", [*map(module_name, sorted(SOURCE.rglob("__init__.pyi"))), "tatonne.panels"])
def test_exported_names_give_their_arguments_and_results(package):
    module, gaps = importlib.import_module(package), []
    for name in module.__all__:
        exported = getattr(module, name)
        if inspect.isclass(exported):
            gaps += [f"{name}: {gap}" for gap in gaps_in_class(exported)]
        elif inspect.isfunction(inspect.unwrap(exported)):
            gaps += [f"{name}: {gap}" for gap in gaps_in_function(exported, inspect.getdoc(exported))]
    assert not gaps, "\n".join(gaps)


def test_a_missing_argument_or_result_is_noticed():
    def price(cost: float, markup: float) -> float: ...

    assert gaps_in_function(price, "A price.\n\nArgs:\n    cost: Of a unit.") == ["Args: markup", "Returns"]


@pytest.mark.parametrize("part", sorted({path.relative_to(SOURCE).parts[0] for path in FILES}))
def test_every_module_level_definition_has_a_summary(part):
    bare = [
        f"{module_name(path)}.{node.name}"
        for path in FILES
        if path.relative_to(SOURCE).parts[0] == part
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and not node.name.startswith("_")
        and not ast.get_docstring(node)
        and "overload" not in map(ast.unparse, node.decorator_list)
    ]
    assert not bare, "\n".join(bare)


@pytest.mark.parametrize("module", [module_name(path) for path in FILES if b">>> " in path.read_bytes()])
def test_examples_run(module, tmp_path, monkeypatch):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    examples = [
        test for test in doctest.DocTestFinder().find(importlib.import_module(module), globs={}) if test.examples
    ]
    assert examples
    for number, example in enumerate(examples):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        assert not doctest.DocTestRunner(optionflags=flags).run(example).failed
