"""A forge, a log host and a notification target whose certificates are from a company's own CA."""

import json
import socket
import ssl
from contextlib import nullcontext
from importlib import import_module

import pytest
import urllib3

from tests.support.builders import Pull
from tests.support.in_process import as_a_new_process
from tests.support.private_ca import PrivateCa
from tests.support.reading import forge_of
from tests.support.server import Reply, Server
from worker.forges.errors import BadCertificate, Unreachable
from worker.jobs.notify import notify


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return PrivateCa(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def tls_forge(world, ca):
    with Server(world.forge.api.answer, tls=ca.tls) as server:
        world.configure(repos={"github.com": {"api_url": server.url}})
        yield server


@pytest.mark.parametrize("variable", ["SSL_CERT_DIR", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_each_way_to_trust_a_ca_serves_the_api_and_the_logs(world, tls_forge, ca, monkeypatch, variable):
    """SSL_CERT_DIR moves the system's store, which a test must leave alone."""
    monkeypatch.setenv(variable, str(ca.store if variable == "SSL_CERT_DIR" else ca.file))
    world.forge.add(Pull())
    forge = forge_of(world)
    assert forge.read(123).number == 123
    with Server(lambda _: Reply(b"the log"), tls=ca.tls) as storage:
        world.forge.intercept = lambda _: Reply(b"", 302, {"Location": storage.url})
        assert forge.http.end_of_log("/job") == "the log"


def test_ssl_cert_file_counts_where_truststore_does_not_load_it_as_on_macos(world, tls_forge, ca, monkeypatch):
    monkeypatch.setattr(import_module("truststore._api"), "_configure_context", nullcontext)
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.file))
    assert forge_of(world).account() == "me"


def test_the_service_fixes_and_a_skill_posts(world, tls_forge, ca):
    world.env["SSL_CERT_FILE"] = str(ca.file)
    world.reviewed()
    world.up()
    assert world.tick().runs[0].outcome == "done"

    pull, world.forge.accepts_writes = world.open_pr(124).step("ship"), True
    report = json.dumps({"verdict": "approved", "summary": "Looks right."})
    world.run("pr-monitor", "post", "pr-review", 124, "--report", "-", stdin=report, cwd=pull.worktree)
    assert "Looks right." in pull.notes[-1].body


def test_an_unknown_ca_is_a_hold_that_is_notified_and_says_what_to_do(jobs, tls_forge):
    jobs.reviewed()
    with Server(lambda _: {}) as target:
        jobs.configure(notify=[target.url.replace("http", "json")])
        record = jobs.tick()
        jobs.until(lambda: target.requests)
    assert (record.action, record.reason) == ("hold", "forge-unreachable")
    assert "unable to get local issuer" in record.message and "SSL_CERT_FILE" in target.requests[0].json["message"]
    assert tls_forge.requests == []
    assert "SSL_CERT_FILE" in jobs.call("pr-monitor", "doctor", check=False).stdout


def test_a_trusted_cas_certificate_for_another_name_is_refused(world, tls_forge, ca, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.file))
    world.configure(repos={"github.com": {"api_url": tls_forge.url.replace("127.0.0.1", "localhost")}})
    with pytest.raises(BadCertificate, match="mismatch"):
        forge_of(world).account()


def test_a_log_host_with_an_unknown_ca_is_named_without_its_signed_url(world, ca):
    with Server(lambda _: Reply(b"the log"), tls=ca.tls) as storage, pytest.raises(BadCertificate) as caught:
        world.forge.intercept = lambda _: Reply(b"", 302, {"Location": f"{storage.url}/log?sig=secret"})
        forge_of(world).http.end_of_log("/job")
    assert "SSL_CERT_FILE" in str(caught.value) and "secret" not in str(caught.value)


@pytest.mark.parametrize(("name", "words"), [("gone.pem", "does not exist"), ("config.toml", "not PEM")])
def test_a_faulty_bundle_is_named(world, tls_forge, monkeypatch, name, words):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(world.root / name))
    with pytest.raises(BadCertificate, match=f"REQUESTS_CA_BUNDLE.*{words}"):
        forge_of(world).account()


def test_a_handshake_that_is_cut_off_is_only_an_outage(world, tls_forge):
    tls_forge.finish_request = lambda connection, _: socket.socket.shutdown(connection, socket.SHUT_RDWR)
    with pytest.raises(Unreachable, match="No answer"):
        forge_of(world).account()


def test_a_notification_reaches_a_target_with_a_private_ca(world, ca, monkeypatch):
    monkeypatch.setattr(urllib3.util.ssl_, "SSLContext", ssl.SSLContext)  # As before any request to a forge.
    with Server(lambda _: {}, tls=ca.tls) as target:
        world.configure(notify=[target.url.replace("https", "jsons")])
        with as_a_new_process(world.env | {"SSL_CERT_FILE": str(ca.file)}):
            notify("github.com/acme/widgets", "A heading", "A body")
    assert target.requests[0].json["message"] == "A body"
