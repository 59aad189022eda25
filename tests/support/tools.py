"""Programs and files that only some tests need. `.ci/run` installs them all, and there none may be missing."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
AMBIENT = dict(os.environ)  # Only for finding programs, and for pip to find its index.
_TOOLS = ROOT / ".tools"


def need(name):
    """The path of a program, or of a file in an npm package."""
    folders = [_TOOLS / "conda/bin", _TOOLS / "clients/bin", _TOOLS / "node_modules/.bin", AMBIENT.get("PATH", "")]
    return _existing(
        Path(shutil.which(name, path=os.pathsep.join(map(str, folders))) or _TOOLS / "node_modules" / name)
    )


def need_file(name):
    """A file or folder that `.ci/run` puts in `.tools`."""
    return _existing(_TOOLS / name)


def _existing(path):
    if not path.exists():
        (pytest.fail if AMBIENT.get("CI") else pytest.skip)(f"{path.name} is not installed; .ci/run installs it")
    return path
