"""The tests that every exporter must pass, for other packages to run on theirs. They need pytest."""

import pytest

pytest.register_assert_rewrite("filedge.testing.contract")

from filedge.testing.contract import ExporterContract  # noqa: E402 - only now do its failures show their values

__all__ = ["ExporterContract"]
