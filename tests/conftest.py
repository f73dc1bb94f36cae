import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.launching import network, nodes, torch  # noqa: E402, F401
from support.product import MPI_SETTINGS  # noqa: E402


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test has a working folder and a TMPDIR of its own, and MPI stays on loopback."""
    temporary = Path(tempfile.mkdtemp(prefix="gpuprof-test-"))  # short, for sockets' paths
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GPUPROF_")]:
        if not name.startswith("GPUPROF_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TMPDIR", str(temporary))
    for name, value in MPI_SETTINGS.items():
        monkeypatch.setenv(name, value)
    yield temporary
    shutil.rmtree(temporary, ignore_errors=True)


@pytest.fixture
def folder(tmp_path):
    """Where the test's run goes."""
    return tmp_path / "run"
