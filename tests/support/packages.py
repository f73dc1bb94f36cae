"""Other people's programs: those on the PATH, or else those that unpack-packages.sh has left."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from support.product import BUILD

LIBRARIES = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
SEARCH_PATHS = {
    "PATH": ["usr/bin", "usr/sbin"],
    "LD_LIBRARY_PATH": ["usr/lib", LIBRARIES, f"{LIBRARIES}/slurm-wlm"],
    "PYTHONPATH": ["usr/lib/python3/dist-packages"],
}


def reach(monkeypatch, name):
    """Puts an unpacked folder on the search paths, and gives it; or gives / if there is none."""
    root = BUILD / "packages" / name
    if not root.exists():
        return Path("/")
    for variable, folders in SEARCH_PATHS.items():
        paths = ":".join(str(root / folder) for folder in folders)
        monkeypatch.setenv(variable, paths, prepend=":")
    return root


def need(monkeypatch, name, program):
    """Skips the test unless the program can be had. Gives the root under which it lies."""
    root = Path("/") if shutil.which(program) else reach(monkeypatch, name)
    if not shutil.which(program):
        pytest.skip(f"no {program} on the PATH or in {os.path.relpath(BUILD)}/packages/{name}")
    return root
