"""A company's certificate authority, and a certificate from it for loopback and lab.example.com."""

import ssl
import subprocess

from tests.support.tools import need

_NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


class PrivateCa:
    """`file` is the CA's certificate, `store` a folder like the system's that holds it, and `tls` is for a server."""

    def __init__(self, folder):
        self.store, self.file = folder / "store", folder / "store/ca.pem"
        self.store.mkdir()
        (folder / "empty.cnf").touch()
        for arguments in (
            f"{_NEW_CERTIFICATE} -subj /CN=company -out store/ca.pem -keyout ca.key "
            "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign",
            f"{_NEW_CERTIFICATE} -subj /CN=forge -out forge.pem -keyout forge.key -CA store/ca.pem -CAkey ca.key "
            "-addext subjectAltName=IP:127.0.0.1,DNS:lab.example.com -addext extendedKeyUsage=serverAuth",
            "rehash store",
        ):
            command = [need("openssl"), *arguments.split()]
            subprocess.run(command, cwd=folder, env={"OPENSSL_CONF": "empty.cnf"}, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "forge.pem", folder / "forge.key")
