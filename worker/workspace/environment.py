"""Keeping the tools that run in a workspace on the workspace's code, and away from the person's."""

import os
from collections.abc import Mapping
from pathlib import Path

from worker.workspace.checkout import UserCheckout

# These say where packages are installed. An install in the workspace would rewire the person's own.
_ENVIRONMENTS = {"VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"}
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH")


def for_workspace(inherited: Mapping[str, str], checkout: UserCheckout, workspace: Path) -> dict[str, str]:
    """The service may have been started in a shell that was set up for the checkout."""
    roots = sorted((tree.path for tree in checkout.worktrees), key=lambda path: -len(path.parts))

    def moved(entry: str) -> str:
        folder = Path(entry).resolve() if os.path.isabs(entry) else Path(entry)
        return next((str(workspace / folder.relative_to(r)) for r in roots if folder.is_relative_to(r)), entry)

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
