import numpy as np
import pandas as pd
import pytest

from deap_gsgp._core.columns import Column, as_dates
from deap_gsgp._core.zones import offset_changes
from deap_gsgp._data.encoding import as_numbers


@pytest.mark.parametrize(
    "zone", ["America/Chicago", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Kolkata", "-06:00"]
)
def test_the_table_of_offsets_agrees_with_predict_around_every_change(zone):
    starts, offsets = np.array(offset_changes(zone)).T
    assert starts[0] == -np.inf
    around = np.array([-7200, -3601, -1800, -1, 0, 1, 1800, 3600, 7200]) / 86_400
    times = as_dates(np.add.outer([0.5, 20_000, *starts[1:]], around).ravel())
    local = times.astype(float) / 86_400
    expected = as_numbers(pd.Series(times), Column("t", "date", zone=zone))
    found = local - offsets[np.searchsorted(starts, local, "right") - 1]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
