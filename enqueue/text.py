"""Outside text made safe to store and to print."""

import os
import re

_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY|_PAT)$")
_SHORTEST_SECRET = 8  # Hiding anything shorter would garble ordinary words.
_secrets = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}


def keep_secret(value: str) -> None:
    """Have `plain` hide this value from now on."""
    _secrets.add(value)


def plain(text: str, limit: int = 4000) -> str:
    """One line of at most `limit` characters, with no secret and nothing that a terminal would obey."""
    for secret in tuple(_secrets):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    text = re.sub(r"[\t\n\r\u2028\u2029]+", " ", text)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", text)
    return text if len(text) <= limit else text[: limit - 1] + "…"
