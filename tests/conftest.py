import gc
import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests import programs
from tests.space import Space, own_environment

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def space(tmp_path, monkeypatch):
    """An empty workspace, which is also the current directory."""
    root = tmp_path / "workspace"
    root.mkdir()
    monkeypatch.chdir(root)
    with mock.patch.dict(os.environ, own_environment(tmp_path), clear=True):
        yield Space(root)


@pytest.fixture(params=["sqlite", "postgres"])
def any_audit(request, space):
    if request.param == "postgres":
        space.audit_in_postgres()
    return request.param


def pytest_collection_finish():
    # As the command does. Going over the libraries' objects again and again is a good part of a short test.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def pytest_sessionfinish():
    programs.RUNNING.close()


def pytest_make_parametrize_id(val, argname):
    # Archives hold the time at which they were made, and every worker must see the same ids.
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200) else None
