"""The package as a whole: its layers, what importing it costs, and where it can run."""

import ast
import inspect
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import xrmcmc

PACKAGE = Path(xrmcmc.__file__).parent
# Imports point down this list, or sideways within one line.
LAYERS = [
    ["__init__", "__main__"],
    ["cli"],
    ["variants", "pictures"],
    ["accessor"],
    ["report"],
    ["plots"],
    ["containers"],
    ["refitting"],
    ["sampling"],
    ["models"],
    ["io"],
    ["criticism"],
    ["comparison"],
    ["summaries"],
    ["diagnostics"],
    ["engine"],
    ["runs"],
    ["numerics"],
    ["errors", "progress", "version"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
MODULES = sorted(PACKAGE.rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_the_layers():
    wrong = []
    for path in MODULES:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, *rest in (name.split(".") for name in imports(path)):
            upward = top == "xrmcmc" and DEPTH.get(rest[0] if rest else "", 0) < DEPTH[layer]
            if upward or (layer == "numerics" and top in ("xarray", "pandas", "dask")):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {'.'.join([top, *rest])}")
    assert not wrong


def module_of(name):
    """The file that a dotted name is in, or None if it is not ours."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1) if parts[0] == "xrmcmc" else ():
        base = PACKAGE.joinpath(*parts[1:length])
        for path in (base / "__init__.py", base.with_suffix(".py")):
            if path in MODULES:
                return path
    return None


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checkers, count too."""
    graph = {path: set(map(module_of, imports(path))) - {None} for path in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES) and any(graph.values())


def test_no_folder_is_a_heap():
    sizes = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    assert [folder for folder, size in sizes.items() if size > 12] == []


def test_only_the_engine_and_the_readers_import_dask():
    users = {path.relative_to(PACKAGE).parts[0] for path in MODULES if any(n.startswith("dask") for n in imports(path))}
    assert users == {"engine", "io"}


def public_calls():
    from xrmcmc.plots import Plots

    for name in xrmcmc.__all__:
        if callable(getattr(xrmcmc, name)):
            yield name, getattr(xrmcmc, name)
    yield from ((name, getattr(xrmcmc.Model, name)) for name in ("deviance", "outside_support", "maximum_likelihood"))
    for owner in (xrmcmc.Draws, Plots):
        yield from ((name, call) for name, call in inspect.getmembers(owner, inspect.isfunction) if name[0] != "_")


def test_every_public_call_documents_its_parameters_and_has_an_example():
    faults = []
    for name, call in public_calls():
        text = inspect.getdoc(call) or ""
        options = [] if name == "MCMCWarning" else [p for p in inspect.signature(call).parameters if p != "self"]
        shared = inspect.getdoc(sys.modules["xrmcmc.plots"].Plots) if ".plots" in call.__module__ else ""
        faults += [f"{name}: {option}" for option in options if not re.search(rf"\b{option}\b", text + shared)]
        faults += [] if "Examples\n-----" in text and ">>>" in text else [f"{name}: no example"]
    assert not faults


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


def test_importing_loads_nothing_heavy():
    code = "import sys, xarray; before = set(sys.modules); import xrmcmc; print(*set(sys.modules) - before)"
    loaded = {name.partition(".")[0] for name in python(code).stdout.split()}
    assert "xrmcmc" in loaded and not loaded & {
        "numba",
        "matplotlib",
        "dask",
        "scipy",
        "jax",
        "netCDF4",
        "pymc",
        "pytensor",
    }


@pytest.mark.parametrize("home_is_writable", [True, False])
@pytest.mark.slow
def test_an_install_that_cannot_be_written_to(tmp_path, home_is_writable):
    shutil.copytree(PACKAGE, tmp_path / "xrmcmc", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of a folder stops even root from writing there.
    (tmp_path / "xrmcmc" / "numerics" / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    home = str(tmp_path / ("home" if home_is_writable else "blocked"))
    environment = {**os.environ, "HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    code = "import xarray, xrmcmc; print(float(xarray.DataArray([1., 2, 6], dims='draw').mcmc.mean()))"
    first, second = (python(code, cwd=tmp_path, env=environment) for _ in range(2))
    assert first.stdout == second.stdout == "3.0\n"
    assert first.stderr.count("compiling") == 1 and ("compiling" in second.stderr) != home_is_writable


@pytest.mark.slow
def test_compiling_a_users_function_is_not_announced_as_a_first_use():
    model = "xrmcmc.Model({'x': xrmcmc.Real(shape=2)}, log_density=lambda x: -(x * x).sum(), jit=True)"
    runs = [python(f"import xrmcmc; xrmcmc.sample({model}, seed=1)") for _ in range(2)]
    assert runs[1].stderr == ""


def test_the_thread_limit(monkeypatch):
    from xrmcmc.numerics.threads import thread_count

    monkeypatch.setenv("XRMCMC_THREADS", "3")
    with xrmcmc.set_threads(5):
        assert thread_count() == 5
    assert thread_count() == 3
    monkeypatch.setenv("XRMCMC_THREADS", "many")
    with pytest.raises(ValueError, match=r"XRMCMC_THREADS.*'many'"):
        thread_count()
