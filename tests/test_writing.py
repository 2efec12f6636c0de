"""Every writer on a full disk, over a locked or private file, and with no one reading."""

import errno
import json
import os
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import sympy
from exported import assert_same, run_sympy
from test_cli import run, sales

import deap_gsgp as gs
from deap_gsgp._cli import fit as fit_command
from deap_gsgp._experiments.store import Store

pytestmark = pytest.mark.usefixtures("shared_boosting")

resource = pytest.importorskip("resource", reason="This system has no modes or limits on files.")

TABLE = sales()[["flow rate", "y"]]
X = TABLE[["flow rate"]]
FIT = ("fit", "table.csv", "-t", "y", "--method", "slm")
FILE = "out.json"
LIBRARY = {
    "save": lambda model: gs.save(model, FILE),
    "workbook": lambda model: gs.to_excel(model, FILE, X),
    "checkpoint": lambda model: model.fit(X, TABLE.y, callback=gs.Checkpoint(FILE, every=1)),
    "store": lambda model: Store(".").write("out", {"text": "a" * 200}),
}
COMMANDS = {
    "model": (*FIT, "-o", FILE),
    "report": (*FIT, "--report", FILE),
    "predictions": ("predict", "model.json", "table.csv", "-o", FILE),
    "program": ("export", "model.json", "--to", "c", "-o", FILE),
    "excel": ("export", "model.json", "--to", "excel", "-o", FILE),
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    estimator = gs.SLMRegressor(max_iter=3, random_state=0).fit(X, TABLE.y)
    gs.save(estimator, "model.json")
    Path(FILE).write_text("earlier")
    return estimator


@contextmanager
def refusing(code, *names):
    """Fail the last step of writing these files, as Windows does if a program has one open."""
    replace = os.replace

    def refuse(source, target):
        if Path(target).name in names:
            raise OSError(code, os.strerror(code), str(source), None, str(target))
        replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        yield


def assert_untouched():
    assert Path(FILE).read_text() == "earlier"
    assert sorted(os.listdir()) == ["model.json", FILE, "table.csv"]


@pytest.mark.parametrize("writer", LIBRARY)
def test_a_locked_file_is_named_with_the_cause(model, writer):
    with refusing(errno.EACCES, FILE), pytest.raises(PermissionError) as caught:
        LIBRARY[writer](model)
    assert str(caught.value).endswith(f"{FILE}: Permission denied.")
    assert caught.value.errno == errno.EACCES and "partial" not in str(caught.value)
    assert_untouched()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_names_a_locked_file_with_the_cause(command):
    with refusing(errno.EACCES, FILE):
        result = run(*COMMANDS[command], status=1)
    assert f"Error: Cannot write {FILE}: Permission denied.\n" in result.stderr
    assert "Saved" not in result.stderr and "Wrote" not in result.stderr
    assert_untouched()


@pytest.mark.parametrize("room", [100, 3000])
def test_a_workbook_that_outgrows_the_disk_gives_one_line(room):
    result = subprocess.run(
        [sys.executable, "-B", "-m", "deap_gsgp", *COMMANDS["excel"]],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (
        1,
        f"Error: Cannot write {FILE}: File too large.\n",
    )
    assert_untouched()


def test_a_model_that_cannot_be_saved_is_printed_in_full_and_reported():
    run(*FIT, "-o", "model.json")
    with refusing(errno.ENOSPC, FILE):
        result = run(*FIT, "-o", FILE, "--report", "report.html", status=1)
        as_json = run(*FIT, "-o", FILE, "--json", status=1)
    assert f"Cannot write {FILE}: No space left on device." in result.stderr
    assert "RMSE" in result.stdout and "RMSE" in Path("report.html").read_text(encoding="utf-8")
    exact = result.stdout.splitlines()[-1]
    assert exact == json.loads(as_json.stdout)["formula"]
    assert_same(run_sympy(sympy.sympify(exact), X, X), gs.load("model.json").predict(X))


@pytest.mark.parametrize("seconds", [0, 1000], ids=["midway", "at the end"])
@pytest.mark.parametrize("lost", ["report.html", "c.json", "c.trial.json"])
def test_a_failing_report_or_checkpoint_loses_nothing_else(monkeypatch, lost, seconds):
    straight = run(*FIT)
    monkeypatch.setattr(fit_command, "_CHECKPOINT_SECONDS", seconds)
    outputs = ("-o", "m.json", "--report", "report.html", "--checkpoint", "c.json")
    with refusing(errno.ENOSPC, lost):
        result = run(*FIT, *outputs, status=1)
    assert result.stdout == straight.stdout
    assert result.stderr.count(f"Cannot write {lost}: No space left on device.") == 1
    assert {"m.json", "report.html", "c.json", "c.trial.json"} - set(os.listdir()) == {lost}


@pytest.mark.parametrize("gone", [["stdout"], ["stderr"], ["stdout", "stderr"]], ids="+".join)
def test_a_reader_that_has_quit_loses_nothing(gone):
    reader, writer = os.pipe()
    os.close(reader)
    streams = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE) | dict.fromkeys(gone, writer)
    options = ["-o", "m.json", "--report", "report.html", *["--json"] * (len(gone) - 1)]
    command = [sys.executable, "-m", "deap_gsgp", *FIT, *options]
    result = subprocess.run(command, **streams, env=os.environ | {"FORCE_COLOR": "1"})
    os.close(writer)
    assert result.returncode == 0, result.stderr
    assert gs.load("m.json").score(X, TABLE.y) > 0.5
    assert "RMSE" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="This system has no full device.")
def test_a_summary_sent_to_a_full_disk_loses_nothing():
    command = [sys.executable, "-m", "deap_gsgp", *FIT, "-o", "m.json", "--report", "report.html"]
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "Cannot write to standard output: No space left on device." in result.stderr
    assert Path("m.json").exists() and Path("report.html").exists()


def mode_of(file):
    return stat.S_IMODE(os.stat(file).st_mode)


@pytest.mark.parametrize("writer", [*LIBRARY, *COMMANDS])
def test_a_private_file_stays_private_even_while_it_is_written(model, writer, monkeypatch):
    os.chmod(FILE, 0o600)
    modes = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: modes.add(mode_of(descriptor)))
    LIBRARY[writer](model) if writer in LIBRARY else run(*COMMANDS[writer])
    assert Path(FILE).read_bytes() != b"earlier"
    assert modes == {mode_of(FILE)} == {0o600}


@pytest.mark.parametrize("mode", [0o400, 0o640, 0o666, 0o755], ids=oct)
def test_any_mode_is_kept_also_behind_a_link(model, mode):
    os.chmod(FILE, mode)
    os.symlink(FILE, "link.json")
    gs.save(model, "link.json")
    assert mode_of(FILE) == mode and gs.load(FILE).model_ == model.model_


def test_a_new_file_gets_the_usual_mode():
    assert mode_of("model.json") == mode_of("table.csv")


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
def test_the_owner_and_group_are_kept(model):
    os.chown(FILE, 1234, 5678)
    gs.save(model, FILE)
    assert (os.stat(FILE).st_uid, os.stat(FILE).st_gid) == (1234, 5678)
