"""Keeping the tools that run in a workspace on the workspace's code, and away from the person's."""

import os
from collections.abc import Mapping
from pathlib import Path

from worker.workspace.checkout import UserCheckout

# These say where packages are installed. An install in the workspace would rewire the person's own.
_ENVIRONMENTS = {"VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"}
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH")


def for_workspace(inherited: Mapping[str, str], checkout: UserCheckout, workspace: Path) -> dict[str, str]:
    """The variables for a program in the workspace, though the service may have those of a shell in the checkout."""

    def moved(entry: str) -> str:
        """A search path's entry, with a folder of the checkout replaced by the workspace's."""
        inside = checkout.relative_to_worktree(Path(entry).resolve()) if os.path.isabs(entry) else None
        return str(workspace / inside) if inside else entry

    variables = {name: value for name, value in inherited.items() if name not in _ENVIRONMENTS}
    for name in variables.keys() & _IMPORT_PATHS:
        variables[name] = os.pathsep.join(map(moved, variables[name].split(os.pathsep)))
    programs = [moved(entry) if _holds_dependencies(Path(entry)) else entry for entry in os.get_exec_path(variables)]
    if (workspace / ".venv/pyvenv.cfg").exists():
        programs.insert(0, str(workspace / ".venv/bin"))
        variables["VIRTUAL_ENV"] = str(workspace / ".venv")
    return variables | {"PATH": os.pathsep.join(programs)}


def _holds_dependencies(folder: Path) -> bool:
    return folder.parent.name == "node_modules" or (folder.parent / "pyvenv.cfg").exists()
