import gc

import pytest


@pytest.fixture(autouse=True)
def no_collections():
    """An app makes so many objects that full collections of pytest's heap took a third of these tests' time."""
    gc.disable()
    yield
    gc.enable()
