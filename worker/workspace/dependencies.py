"""The `setup_command` that a project's lock files call for."""

import shlex
import tomllib
from contextlib import suppress
from pathlib import Path

# For each language the first match counts. None of these commands rewrites its lock file.
_LANGUAGES = [
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "bun.lockb": "bun install --frozen-lockfile",
        # Not `npm ci`, which deletes node_modules first.
        "package-lock.json": "npm install --no-save --no-audit --no-fund",
        "package.json": "npm install --no-save --no-package-lock --no-audit --no-fund",
    },
    {"Gemfile.lock": "bundle install"},
    {"composer.lock": "composer install --no-interaction"},
]
_PYTHON = {
    "uv.lock": "uv sync --frozen --all-extras",
    "poetry.lock": "env POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "env PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
}
_FOR_DEVELOPMENT = {"dev", "test", "tests", "testing", "lint"}


def propose_setup(top: Path) -> list[str]:
    """The command's words. There are none if nothing needs installing, or the build does it, as with Cargo and Go."""
    commands = [_first_match(top, language) for language in _LANGUAGES]
    commands.append(_first_match(top, _PYTHON) or _pip_command(top))
    script = " && ".join(filter(None, commands))
    return ["sh", "-c", script] if "&&" in script else shlex.split(script)


def _first_match(top: Path, commands: dict[str, str]) -> str | None:
    return next((command for name, command in commands.items() if (top / name).exists()), None)


def _pip_command(top: Path) -> str | None:
    project = {}
    with suppress(FileNotFoundError, ValueError):
        project = tomllib.loads((top / "pyproject.toml").read_text("utf-8-sig"))
    wanted = []
    for suffix in ["", *(f"-{purpose}" for purpose in sorted(_FOR_DEVELOPMENT))]:
        if (top / f"requirements{suffix}.txt").exists():
            wanted += ["-r", f"requirements{suffix}.txt"]
    if "project" in project or (top / "setup.py").exists():
        extras = sorted(_FOR_DEVELOPMENT.intersection(project.get("project", {}).get("optional-dependencies", ())))
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    groups = sorted(_FOR_DEVELOPMENT.intersection(project.get("dependency-groups", ())))
    wanted += [f"--group={name}" for name in groups]
    if not wanted:
        return None
    install = ".venv/bin/python -m pip install --quiet"
    steps = ["{ [ -x .venv/bin/pip ] || python3 -m venv .venv; }"]
    if groups:
        steps.append(f"{install} 'pip>=25.1'")  # The first with `--group`.
    steps.append(f"{install} {shlex.join(wanted)}")
    return " && ".join(steps)
