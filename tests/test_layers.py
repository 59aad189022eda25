"""The rules of docs/architecture.md about what may import what."""

import re

from tests.support.tools import ROOT

LAYERS = [
    "policy",
    "forges",
    "workspace",
    "agent",
    "context",
    "dashboard",
    "pauses",
    "history",
    "spend",
    "faults",
    "reader",
    "assess",
    "workplace",
    "undo",
    "skills",
    "jobs",
    "setup",
]
LAYERS += ["service", "view", "controls", "cli", "web"]
PURE = [*ROOT.glob("worker/policy/*.py"), *ROOT.glob("enqueue/ledger/on_*.py")]
PURE += [
    ROOT / f"enqueue/ledger/{name}.py"
    for name in ("transitions", "schedule", "edits", "costs", "events", "orders", "notices")
]


def test_each_layer_imports_only_from_those_below_it():
    assert not [path for path in ROOT.glob("enqueue/**/*.py") if re.search(r"(from|import) worker", path.read_text())]
    for path in set(ROOT.glob("worker/**/*.py")) - {ROOT / "worker/__init__.py"}:
        own = path.relative_to(ROOT / "worker").parts[0].removesuffix(".py")
        for other in re.findall(r"from worker\.(\w+)", path.read_text()):
            assert LAYERS.index(other) <= LAYERS.index(own), f"{path} imports from {other}"


def test_the_rules_read_no_clock_and_do_no_io():
    impure = r"time\.time\(|\.now\(|\.today\(|urandom|\bopen\(|import (os|redis|requests|subprocess)\b"
    assert [path.name for path in PURE if re.search(impure, path.read_text())] == []
