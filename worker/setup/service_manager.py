"""What `pr-monitor service` needs of systemd or launchd."""

from abc import ABC, abstractmethod
from pathlib import Path


class ServiceManager(ABC):
    name: str
    file: Path  # The unit or the plist. A person may have written it by hand, under the same name.
    log_command: str

    @abstractmethod
    def require_available(self) -> None: ...

    @abstractmethod
    def definition(self, script: Path) -> bytes:
        """The contents of a `file` that runs this script."""

    @abstractmethod
    def script_in(self, definition: bytes) -> Path | None:
        """The start script of ours that the definition runs, if it runs one."""

    @abstractmethod
    def variables_in(self, definition: bytes) -> set[str]:
        """The names of the variables that it sets."""

    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Return once it has stopped. It may be stopped already."""

    @abstractmethod
    def enable(self) -> None:
        """Have it start at each login."""

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def lifetime(self) -> str:
        """A sentence that tells the person when the service starts and stops."""
