import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pooch
import pytest

import deap_gsgp as gs
from deap_gsgp._experiments import datasets

PATH = "regression/toy.tsv.gz"
CONTENT = gzip.compress(b"a\ttarget\tb\n1\t10\t0.1\n2\t20\t0.2\n")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A catalogue of one file, served on loopback, and an empty cache."""
    served = tmp_path / "served.gz"
    served.write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def close():
        server.shutdown()
        server.server_close()

    url = f"http://127.0.0.1:{server.server_port}/served.gz"
    entry = {"path": PATH, "sha256": hashlib.sha256(CONTENT).hexdigest(), "url": url}
    catalogue = pd.DataFrame({**entry, "group": "regression"}, index=["toy"])
    monkeypatch.setattr(datasets, "_catalogue", lambda: catalogue)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DEAP_GSGP_DATA", raising=False)
    yield SimpleNamespace(served=served, cached=tmp_path / "cache" / PATH, url=url, close=close)
    close()


def test_a_download_is_cached(site):
    X, y = gs.load_dataset("toy")
    assert (X.tolist(), y.tolist()) == ([[1, 0.1], [2, 0.2]], [10, 20])
    site.close()
    X, y = gs.load_dataset("toy", as_frame=True)
    assert (list(X), y.tolist()) == (["a", "b"], [10, 20])


def test_a_damaged_cache_is_filled_again(site):
    site.cached.parent.mkdir(parents=True)
    site.cached.write_bytes(CONTENT[:10])
    gs.load_dataset("toy")
    assert site.cached.read_bytes() == CONTENT


def test_a_download_with_the_wrong_checksum_is_not_kept(site):
    site.served.write_bytes(gzip.compress(b"a\ttarget\n1\t2\n"))
    with pytest.raises(FileNotFoundError, match="does not match"):
        gs.load_dataset("toy")
    assert not site.cached.exists()


def test_without_a_network_the_error_names_the_file_and_its_place(site):
    site.close()
    with pytest.raises(FileNotFoundError) as raised:
        gs.load_dataset("toy")
    for part in (site.url, str(site.cached), f"DEAP_GSGP_DATA/{PATH}"):
        assert part in str(raised.value)


def test_the_folder_comes_first_and_the_cache_second(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DEAP_GSGP_DATA", str(tmp_path / "mine"))
    assert gs.load_dataset("toy")[1].tolist() == [10, 20]
    mine = tmp_path / "mine" / PATH
    mine.parent.mkdir(parents=True)
    mine.write_bytes(gzip.compress(b"a\ttarget\n1\t7\n"))
    with pytest.warns(UserWarning, match="differs from the published file"):
        assert gs.load_dataset("toy")[1].tolist() == [7]


def test_seventeen_digits_are_all_read(site, tmp_path, monkeypatch):
    monkeypatch.setenv("DEAP_GSGP_DATA", str(tmp_path))
    (tmp_path / PATH).parent.mkdir()
    (tmp_path / PATH).write_bytes(gzip.compress(b"a\ttarget\n1\t0.00012345678901234567\n"))
    with pytest.warns(UserWarning, match="differs"):
        assert gs.load_dataset("toy")[1].tolist() == [0.00012345678901234567]


def test_groups_and_unknown_names():
    assert gs.list_datasets("paper") == ["bioavailability", "ppb", "ld50"]
    assert [len(gs.list_datasets(group)) for group in ("regression", "classification")] == [40, 18]
    assert len(set(gs.list_datasets())) == 61
    with pytest.raises(ValueError, match="Did you mean 'ld50'"):
        gs.load_dataset("ld5")
    with pytest.raises(ValueError, match="classification"):
        gs.list_datasets("binary")


def test_the_catalogue_matches_the_public_files(shared_data):
    for file in datasets._catalogue().itertuples():
        assert hashlib.sha256((shared_data / file.path).read_bytes()).hexdigest() == file.sha256


@pytest.mark.parametrize(
    ("name", "shape"), [("bioavailability", (358, 241)), ("ppb", (131, 626)), ("ld50", (234, 626))]
)
def test_the_papers_sets_equal_numpys_reading(shared_data, name, shape):
    table = np.loadtxt(shared_data / "paper" / f"{name}.csv", delimiter=",", skiprows=1)
    X, y = gs.load_dataset(name)
    assert X.shape == shape
    np.testing.assert_array_equal(np.column_stack([X, y]), table)


def test_class_labels_stay_integers(shared_data):
    assert np.bincount(gs.load_dataset("iris")[1]).tolist() == [50, 50, 50]
