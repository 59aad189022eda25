"""The checks of a stand-in's PR 123, as a forge adapter reads them."""

from tests.support.builders import HEAD

EVERYTHING = ["read-checks", "read-logs", "rerun", "post"]  # All that a token may be needed for.


def checks_of(forge):
    checks = forge.checks(123, HEAD)
    assert len({check.name for check in checks}) == len(checks)
    return {check.name: check for check in checks}


def states(forge):
    return {name: check.state for name, check in checks_of(forge).items()}
