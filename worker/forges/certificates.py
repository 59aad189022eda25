"""Which certificate authorities are trusted, and what to tell a person when a server's certificate is not."""

import os
import ssl
from typing import Any

import requests
import truststore
import urllib3.util.ssl_

from worker.forges.errors import BadCertificate


class _SystemContext(truststore.SSLContext):
    def __init__(self, protocol: int) -> None:
        super().__init__(protocol)
        self.set_default_verify_paths()  # For SSL_CERT_FILE, which truststore leaves out on macOS.


def trust_system_certificates() -> None:
    """From now on `requests` also trusts the system's store and SSL_CERT_FILE, in the whole process."""
    urllib3.util.ssl_.SSLContext = _SystemContext  # type: ignore[assignment]


def sending_options(url: str) -> Any:
    """The proxies and certificates that the environment names, for an adapter's `send`."""
    trust_system_certificates()
    with requests.Session() as session:
        options = session.merge_environment_settings(url, {}, True, None, None)
    bundle = options["verify"]
    if url.startswith("https:") and isinstance(bundle, str) and not os.path.exists(bundle):
        raise BadCertificate(f"REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE names {bundle}, which does not exist. Correct it.")
    return options


def certificate_fault(error: BaseException, host: str) -> BadCertificate | None:
    """Nothing if the request failed for another cause, such as a handshake that was cut off."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", "").rstrip(".")
            return BadCertificate(
                f"The certificate of {host} cannot be verified ({why}). If your company issued it, add the company's "
                "CA to the system's trust store, or name its file in SSL_CERT_FILE and restart the service."
            )
        if isinstance(cause, ssl.SSLError) and getattr(cause, "library", None) in ("X509", "PEM"):
            return BadCertificate("REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE names a file that is not PEM. Correct it.")
        cause = cause.__cause__ or cause.__context__
    return None
