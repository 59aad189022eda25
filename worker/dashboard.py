"""What the pages and `pr-monitor open` share through `home`: where the pages listen, and their key.

The key is never put in a URL, since a URL shows in `ps` and in a browser's history. A link carries a ticket instead,
which the pages exchange for the key, once.
"""

import hmac
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from enqueue.files import save_durably
from enqueue.home import private_folder
from enqueue.settings import Settings

TICKET_LASTS = 600
_KEY_FILE = "dashboard-key.json"
_ADDRESS_FILE = "dashboard-address.json"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "*": "127.0.0.1", "[::]": "[::1]"}


def url_for(listen: str) -> str:
    """The URL by which this machine reaches what listens on `host:port`."""
    host, _, port = listen.rpartition(":")
    return f"http://{_LOOPBACK_FOR.get(host, host)}:{port}"


def announce(home: Path, url: str) -> None:
    """Record where the pages are. The settings may not tell: the port may be 0, or published by a container."""
    _write(home / _ADDRESS_FILE, url)


@contextmanager
def announced(home: Path, url: str) -> Iterator[None]:
    with suppress(OSError):  # A full disk is no reason to serve no pages.
        announce(home, url)
    try:
        yield
    finally:
        (home / _ADDRESS_FILE).unlink(missing_ok=True)


def addresses(settings: Settings) -> list[str]:
    """Where the pages may be, the likeliest first, since a killed service leaves its announcement behind."""
    configured = None if settings.dashboard == "off" else url_for(settings.dashboard)
    return list(dict.fromkeys(filter(None, [_read(settings.home / _ADDRESS_FILE), configured])))


def stored_key(home: Path) -> str | None:
    """The pages' key, or None before the first ticket is made. Deleting its file locks every browser out."""
    return _read(home / _KEY_FILE)


def new_ticket(home: Path) -> str:
    """A ticket is `EXPIRY.NONCE.SIGNATURE`, signed with the key."""
    if not (key := stored_key(home)):
        key = secrets.token_urlsafe(32)
        _write(home / _KEY_FILE, key)
    terms = f"{int(time.time()) + TICKET_LASTS}.{secrets.token_hex(8)}"
    return f"{terms}.{_signature(terms, key)}"


def is_valid(ticket: str, key: str) -> bool:
    terms, _, signature = ticket.rpartition(".")
    is_ours = ticket.isascii() and hmac.compare_digest(signature, _signature(terms, key))
    return is_ours and time.time() < int(terms.partition(".")[0])


def _signature(terms: str, key: str) -> str:
    return hmac.new(key.encode(), terms.encode(), "sha256").hexdigest()[:32]


def _read(path: Path) -> str | None:
    try:
        return str(json.loads(path.read_bytes())["value"])
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return None


def _write(path: Path, value: str) -> None:
    private_folder(path.parent)
    save_durably(path, json.dumps({"format": 1, "value": value}).encode())
