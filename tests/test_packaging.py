import os
import shutil
import subprocess
import sys
import zipfile

from test_docs import ROOT, samples


def test_the_wheel_is_whole_and_runs_the_readme_program(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    leftovers = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "deap_gsgp", source / "deap_gsgp", ignore=leftovers)
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {path.relative_to(source).as_posix() for path in source.glob("deap_gsgp/**/*.*")}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert files and files <= set(wheel.namelist())
        wheel.extractall(installed)

    program = samples(ROOT / "README.md")[0] + "print(gs.__file__)"
    environment = os.environ | {"PYTHONPATH": str(installed)}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert "TIE" in printed
    assert "tanh" in printed
    assert str(installed) in printed
