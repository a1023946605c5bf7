import os
import shutil

import pytest


@pytest.fixture(scope="session")
def program():
    """The path of a program that a test needs. Where it is absent the test is skipped, but in CI it fails."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("STORECAST_NO_SKIPS") else pytest.skip)(f"{name} is not installed")
        return path

    return find
