"""Argo's schemas and examples are not a part of the project. Some tests read them from a folder beside it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="Argo's files are read from ../shared: it is absent"
)
