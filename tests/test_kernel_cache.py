"""The compiled kernels' cache: after an upgrade, with nowhere to write, and in a race."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import deap_gsgp as gs

# It needs one small kernel, which inlines a helper from another file.
PROBE = """
import numpy as np
from numba import types
from .compiling import kernel
from .functions import protected_div
from .lanes import broadcast, total

def _divide(top: float, like: object):
    return total(protected_div(broadcast(top, like), broadcast(0.0, like)))

def run(dtype):
    return kernel(_divide, like=getattr(types, dtype)[::1])(5.0, np.zeros(1, dtype))
"""
PROGRAM = "import sys; from deap_gsgp._engine.probe import run; print(*map(run, sys.argv[1:]))"


@pytest.fixture
def engine(tmp_path):
    """A fresh copy of the package, which programs that start in `tmp_path` import."""
    leftovers = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gs.__file__).parent, tmp_path / "deap_gsgp", ignore=leftovers)
    (tmp_path / "deap_gsgp/_engine/probe.py").write_text(PROBE)
    return tmp_path / "deap_gsgp/_engine"


def start(engine, *dtypes, stderr=subprocess.PIPE, **variables):
    own = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command, environment = [sys.executable, "-c", PROGRAM, *dtypes], own | variables
    options = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
    return subprocess.Popen(command, cwd=engine.parent.parent, env=environment, **options)


def printed(process):
    output, errors = process.communicate()
    assert process.returncode == 0 and not errors, errors
    return output.strip()


def test_a_change_to_a_helper_in_another_file_is_noticed(engine):
    assert printed(start(engine, "float64")) == "8.0"
    assert len(list(engine.glob("__pycache__/*.nbc"))) == 1
    helpers = engine / "functions.py"
    helpers.write_text(
        helpers.read_text("utf-8").replace("PROTECTION, 1.0, a / b", "PROTECTION, 22.0, a / b"),
        "utf-8",
    )
    assert printed(start(engine, "float64")) == "176.0"


def test_an_install_with_nowhere_to_write_works(engine, tmp_path):
    # A file in the place of each folder stops the superuser too.
    (engine / "__pycache__").touch()
    home = str(engine / "__pycache__" / "home")
    assert printed(start(engine, "float64", HOME=home, XDG_CACHE_HOME=home)) == "8.0"
    assert not list(tmp_path.rglob("*.nbc"))


def test_two_first_runs_at_once_share_no_index_and_a_cut_file_does_no_harm(engine):
    racers = [start(engine, "float64", "float32"), start(engine, "float32", "float64")]
    assert [printed(racer) for racer in racers] == ["8.0 16.0", "16.0 8.0"]
    indexes = list(engine.glob("__pycache__/*.nbi"))
    assert len(indexes) == len(list(engine.glob("__pycache__/*.nbc"))) == 2
    indexes[0].write_bytes(indexes[0].read_bytes()[:30])
    assert printed(start(engine, "float64", "float32")) == "8.0 16.0"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="This system has no pseudo-terminal.")
def test_a_terminal_is_told_once_and_only_while_there_is_something_to_compile(engine):
    screen, terminal = os.openpty()
    for _ in range(2):
        assert printed(start(engine, "float64", "float32", stderr=terminal)) == "8.0 16.0"
    shown = os.read(screen, 10_000).decode()
    os.close(screen), os.close(terminal)
    assert shown.count("is compiling its kernels") == 1
