"""Whether the service may read the checkouts. macOS can refuse it a folder that the person's terminal may read."""

import errno
import os

from enqueue.ledger import registrations
from enqueue.ledger.registrations import UnreadableRegistration
from worker.context import context
from worker.setup.doctor_checks import CheckResult

MACOS_ADVICE = (
    "macOS keeps background programs out of Desktop, Documents, Downloads, iCloud Drive and other volumes. "
    "Move it to a folder like ~/code, or run pr-monitor up in a terminal instead."
)


def refused_folders(top: str | None) -> list[CheckResult]:
    """A fault for each folder that cannot be read: `top`, or with None every registered checkout."""
    return [
        CheckResult("access", False, f"The service may not read {folder}. {advice}")
        for folder in ([top] if top else _registered())
        if (advice := _advice_if_refused(folder))
    ]


def _registered() -> list[str]:
    found = []
    for path in sorted(registrations.folder(context().service.home).glob("*.json")):
        try:
            if registration := registrations.read(path):
                found.append(registration.checkout.git_dir)
        except UnreadableRegistration:
            continue  # The service's log and `init` report it.
    return found


def _advice_if_refused(folder: str) -> str | None:
    try:
        os.listdir(folder)
    except PermissionError as error:  # A file's mode gives EACCES, and macOS's privacy protection EPERM.
        return MACOS_ADVICE if error.errno == errno.EPERM else "Give its user access to that folder."
    except OSError:
        pass  # Other checks report a folder that is missing.
    return None
