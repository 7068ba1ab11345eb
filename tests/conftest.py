import os

import pytest
from hypothesis import HealthCheck, settings

from tests.space import Space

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
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "personal"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "personal"))
    for name in [name for name in os.environ if name.endswith("_AUDIT_DB_URL")]:
        monkeypatch.delenv(name)
    return Space(root)


def pytest_make_parametrize_id(val, argname):
    # Archives hold the time at which they were made, and every worker must see the same ids.
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200) else None
