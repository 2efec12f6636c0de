import copy
import gc
import os
import pickle
from hashlib import blake2b
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent
NEED_NO_CACHED_KERNELS = {"test_kernel_cache.py", "test_packaging.py", "test_tables.py"}
_RESULTS = {}

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure():
    paths = [os.environ.get("PYTHONPATH"), str(ROOT / "tests" / "children")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def pytest_collection():
    gc.disable()


def pytest_collection_modifyitems(items):
    """One worker begins with these, and so finds the kernels that the other has compiled."""
    items.sort(key=lambda item: item.path.name not in NEED_NO_CACHED_KERNELS)


def pytest_collection_finish():
    """The imports leave millions of objects, which each full collection would walk again."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def share_results(monkeypatch, owner, name, inputs_of):
    """Have a deterministic function run once for equal `inputs_of` its arguments."""
    function = getattr(owner, name)

    def once(*arguments):
        key = blake2b(pickle.dumps((name, inputs_of(*arguments)))).digest()
        if key not in _RESULTS:
            _RESULTS[key] = function(*arguments)
        return copy.copy(_RESULTS[key])

    monkeypatch.setattr(owner, name, once)


def contents(arrays):
    return [(x.dtype.str, x.shape, x.strides, x.tobytes()) for x in arrays if x is not None]


@pytest.fixture
def shared_laws(monkeypatch):
    """Fits that ask for the very same search for laws, such as with two `max_length`, share it.

    It is not for tests of time limits, or of whether a seed repeats its result.
    """
    from deap_gsgp._search.laws.finding import LawSearch

    def inputs_of(search, rows, *others):
        settings = vars(search) | {"is_late": None, "functions": sorted(search.functions)}
        return settings, contents(rows), others

    share_results(monkeypatch, LawSearch, "find", inputs_of)


@pytest.fixture
def shared_boosting(monkeypatch):
    """Commands that measure a formula on the very same rows share scikit-learn's baseline."""
    from deap_gsgp._report import baselines

    def inputs_of(model, loss, train):
        kinds = [bool(column.levels) for column in model.columns]
        return kinds, repr(model.classes), type(loss), loss.level, contents(train)

    share_results(monkeypatch, baselines, "_boosting", inputs_of)


@pytest.fixture
def shared_data(monkeypatch):
    """The folder of public data sets, which the data loader is pointed at too."""
    folder = Path(os.environ.get("DEAP_GSGP_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The public data sets are absent: set DEAP_GSGP_DATA to their folder.")
    monkeypatch.setenv("DEAP_GSGP_DATA", str(folder))
    return folder
