import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import tatonne

SOURCE = Path(tatonne.__file__).parents[1]
PACKAGES = sorted(".".join(stub.parent.relative_to(SOURCE).parts) for stub in SOURCE.rglob("__init__.pyi"))


@pytest.mark.parametrize("name", PACKAGES)
def test_every_name_in_a_stub_loads_and_is_offered_for_completion(name):
    package = importlib.import_module(name)
    assert package.__all__ and set(package.__all__) <= set(dir(package))
    for export in package.__all__:
        getattr(package, export)
    assert not hasattr(package, "no_such_name")


def test_importing_a_package_loads_no_heavy_library():
    code = f"import sys, {', '.join(PACKAGES)}; print(*{{'jax', 'numpy', 'polars', 'pydantic'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
