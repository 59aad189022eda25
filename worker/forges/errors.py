"""Why a forge could not be read or written to. What to do about it is for the caller to decide."""

from enqueue.errors import Problem


class ForgeError(Problem):
    pass


class Unreachable(ForgeError):
    """A time-out, a 5xx or the like, which is expected to pass."""

    def __init__(self, message: str, retry_at: float = 0) -> None:
        super().__init__(message)
        self.retry_at = retry_at


class RateLimited(Unreachable):
    pass


class BadAnswer(Unreachable):
    pass


class ForeignPage(Unreachable):
    """A 404 that is not the API's own, such as a reverse proxy's while the forge restarts."""


class BadCertificate(Unreachable):
    """The server's certificate cannot be verified. That seldom passes until a person acts."""


class NotFound(ForgeError):
    pass


class TokenRefused(ForgeError):
    pass


class BadRequest(ForgeError):
    """The forge turned a read away, for a cause other than the token."""


class TooLarge(ForgeError):
    pass


class Rejected(ForgeError):
    """The forge understood a write, and will not do it. Sending it again will not help."""
