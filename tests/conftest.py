import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_collection_finish():
    """The imports leave millions of objects, which each full collection would walk again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def shared_data(monkeypatch):
    """The folder of public data sets, which the data loader is pointed at too."""
    folder = Path(os.environ.get("DEAP_GSGP_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The public data sets are absent: set DEAP_GSGP_DATA to their folder.")
    monkeypatch.setenv("DEAP_GSGP_DATA", str(folder))
    return folder
