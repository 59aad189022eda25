"""Writing a file that may hold secrets."""

import tempfile
from pathlib import Path


def save_privately(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace the file in one step. At no moment can more people read the content than `mode` allows."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        draft = Path(file.name)
    try:
        draft.chmod(mode)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
