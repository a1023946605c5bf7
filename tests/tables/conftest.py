import pytest

import storecast as sc


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as the file that a user would have."""

    def read(content, name="sales.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sc.read(tmp_path / name, **options)

    return read
