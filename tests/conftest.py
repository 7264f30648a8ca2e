import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DEMO_PICTURES = Path(__file__).parent.parent / "demo_db" / "pictures"


@pytest.fixture(scope="session")
def test_data():
    """The folder of labelled photo sets, camera files and format samples."""
    if not os.environ.get("CBIR_TEST_DATA"):
        pytest.skip("CBIR_TEST_DATA is not set")
    return Path(os.environ["CBIR_TEST_DATA"])


@pytest.fixture(scope="session")
def demo_pictures():
    return sorted(DEMO_PICTURES.rglob("*.*"))
