import json

import numpy as np
import pytest
from made import frame, noise

import storecast as sc


@pytest.fixture
def saved(tmp_path):
    sc.models.Structural(changepoints=3).fit(sc.read(frame(100 * noise(30))), 4).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, **changes):
    with np.load(path) as archive:
        members = dict(archive)
    manifest = json.dumps(json.loads(members["manifest"].tobytes()) | changes)
    with path.open("wb") as file:
        np.savez(file, **members | {"manifest": np.frombuffer(manifest.encode(), np.uint8)})


def test_a_newer_format_is_refused(saved):
    rewrite(saved, format=99)
    with pytest.raises(sc.InputError, match="format 99"):
        sc.load(saved)


def test_a_file_cannot_name_code_to_import(saved):
    rewrite(saved, model="os:system")
    with pytest.raises(sc.InputError, match="no model called os:system"):
        sc.load(saved)


@pytest.mark.parametrize("kept", [0, 3, 500])
def test_a_damaged_file_is_a_clear_error(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(saved)


def test_an_update_on_another_calendar_is_refused(saved):
    with pytest.raises(sc.InputError, match="fitted on weeks"):
        sc.load(saved).update(sc.read(frame([1, 2, 3], "day")))
