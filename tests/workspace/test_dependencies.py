import shlex

import pytest

from worker.workspace.dependencies import propose_setup


@pytest.mark.parametrize(
    ("files", "end"),
    [
        ({"Cargo.lock": "", "pyproject.toml": "[tool.ruff]"}, ""),
        ({"package.json": "", "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"package-lock.json": "", "uv.lock": ""}, "--no-fund && uv sync --frozen --all-extras'"),
        ({"requirements.txt": "", "requirements-dev.txt": ""}, "-r requirements.txt -r requirements-dev.txt'"),
        ({"pyproject.toml": "\ufeff[project]\r\n[dependency-groups]\r\ndev = []\r\ndocs = []"}, "-e . --group=dev'"),
        ({"pyproject.toml": "not TOML", "setup.py": ""}, "-e .'"),
    ],
)
def test_the_proposal_follows_the_lock_files(tmp_path, files, end):
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    proposal = shlex.join(propose_setup(tmp_path))
    assert proposal.endswith(end) and bool(proposal) == bool(end)
