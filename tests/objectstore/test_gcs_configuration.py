import itertools
import json
import ssl
from pathlib import Path

import fsspec.config
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth.exceptions import TransportError
from google.oauth2.credentials import Credentials
from support.relay import Relay, Reply
from support.servers import free_port, issue_certificate
from support.strict_gcs import refusal

import tffs
from tffs import Code, table
from tffs.plugins.gcs import GcsPlugin


@pytest.fixture
def service_account(gcs):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        "type": "service_account",
        "project_id": "own",
        "client_email": "tests@own.invalid",
        "private_key": key.decode(),
        "token_uri": f"{gcs.relay.url}/token",
    }


def user(token, server):
    return Credentials(token, "refresh", None, f"{server}/token", "client", "secret")


def issuing_tokens(accepted):
    numbers = itertools.count(1)

    def hook(request, forward):
        if request.path == "/token":
            token = {"access_token": f"t{next(numbers)}", "expires_in": 3600}
            return Reply(200, {}, json.dumps(token).encode())
        if request.headers.get("authorization") != f"Bearer {accepted}":
            return refusal(401, "Invalid Credentials")
        return forward(request)

    return hook


@pytest.mark.parametrize("form", ["dict", "file", "default"])
def test_a_service_account_gets_a_token_and_a_new_one_when_refused(
    gcs, service_account, form, tmp_path, monkeypatch
):
    gcs.put("f", b"data")
    (path := tmp_path / "key.json").write_text(json.dumps(service_account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(path))
    fs = gcs.connect(token={"dict": service_account, "file": str(path), "default": None}[form])
    with gcs.watching(issuing_tokens("t2")) as requests:
        assert fs.read_bytes(gcs / "f") == fs.read_bytes(gcs / "f") == b"data"
    assert sum(request.path == "/token" for request in requests) == 2


def test_a_wrong_token_names_uri_endpoint_and_cause_but_not_itself(gcs):
    fs = gcs.connect(token="hunter2")
    with gcs.watching(issuing_tokens("other")), pytest.raises(PermissionError) as caught:
        fs.exists(gcs / "f")
    assert all(part in str(caught.value) for part in (gcs / "f", gcs.relay.url, "Invalid Cred"))
    assert caught.value.code is Code.UNAUTHENTICATED
    assert "hunter2" not in f"{caught.value} {fs!r}"


def test_signing_needs_a_key(gcs, service_account):
    url = gcs.connect(token=service_account).sign(gcs / "a b", 60)
    assert url.startswith(f"{gcs.relay.url}/{gcs.bucket}/a%20b?") and "X-Goog-Signature=" in url
    with pytest.raises(PermissionError, match="service account"):
        gcs.fs.sign(gcs / "f")


def test_requester_pays_and_encryption_keys(gcs):
    fs = gcs.connect(project="mine", requester_pays=True, kms_key_name="k", cache_timeout=0)
    with gcs.watching() as requests:
        fs.write_bytes(gcs / "f", b"data")
        fs.read_bytes(gcs / "f")
    assert [request.query["userProject"] for request in requests] == ["mine", "mine"]
    assert requests[0].query["kmsKeyName"] == "k"


@pytest.mark.parametrize("source", ["STORAGE_EMULATOR_HOST", "fsspec"])
def test_endpoints_that_were_set_for_other_libraries(gcs, monkeypatch, source):
    gcs.put("f", b"data")
    if source == "fsspec":
        monkeypatch.setitem(fsspec.config.conf, "gcs", gcs.options)
    else:
        monkeypatch.setenv(source, gcs.endpoint.removeprefix("http://"))
    assert table.build(GcsPlugin()).read_range(gcs / "f") == b"data"


def test_bad_options_are_refused():
    with pytest.raises(TypeError, match="'projct'"):
        tffs.filesystem("gs", projct="p")
    with pytest.raises(FileNotFoundError, match=r"key\.json"):
        tffs.filesystem("gs", token="/no/such/key.json")


def test_an_endpoint_without_a_scheme_gets_no_token_in_the_clear():
    fs = tffs.filesystem("gs", token="hunter2", endpoint_url="127.0.0.1:9")
    with pytest.raises(OSError, match="endpoint https://"):
        fs.read_bytes("bucket/f")


def test_a_token_of_unknown_age_is_renewed_when_refused(gcs):
    gcs.put("f", b"data")
    fs = gcs.connect(token=user("stale", gcs.relay.url))
    with gcs.watching(issuing_tokens("t1")):
        assert fs.read_bytes(gcs / "f") == b"data"


@pytest.mark.parametrize(
    ("value", "billed"), [(1, "mine"), ("yes", "mine"), (0, None), ("no", None), ("12", "12")]
)
def test_requester_pays_is_a_flag_or_a_project(gcs, value, billed):
    with gcs.watching() as requests:
        gcs.connect(project="mine", requester_pays=value).write_bytes(gcs / "f", b"")
    assert requests[0].query.get("userProject") == billed


def test_a_signed_url_names_the_project_that_pays(gcs, service_account):
    assert "userProject" not in gcs.connect(token=service_account).sign(gcs / "f")
    fs = gcs.connect(token=service_account, requester_pays=True)
    assert "userProject=own" in fs.sign(gcs / "f")


@pytest.mark.parametrize("path", ["/no/such/key", "~/no-such-key", "./no-key", Path("no-key")])
def test_a_missing_key_file_is_not_taken_for_an_access_token(path):
    with pytest.raises(FileNotFoundError, match="key"):
        tffs.filesystem("gs", token=path)


def test_only_absent_default_credentials_mean_anonymous(gcs, monkeypatch, tmp_path):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
    assert table.build(GcsPlugin(endpoint_url=gcs.endpoint)).stat(gcs.root).is_dir
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    (tmp_path / "application_default_credentials.json").write_text("{")
    with pytest.raises(ValueError, match="application_default_credentials"):
        GcsPlugin(endpoint_url=gcs.endpoint)


@pytest.mark.parametrize("source", ["option", "environment"])
def test_one_proxy_serves_objects_and_buckets(monkeypatch, source):
    nowhere = f"http://127.0.0.1:{free_port()}"
    with Relay(nowhere, lambda *_: Reply(200, {}, b"{}")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", nowhere if source == "option" else proxy.url)
        given = {"proxy": proxy.url} if source == "option" else {}
        options = {"verify": source == "option", "project": proxy.url, "session_kwargs": given}
        fs = tffs.filesystem("gs", token="anon", endpoint_url=nowhere, **options)
        assert fs.listdir("bucket") == fs.listdir("gs://") == []


def over_tls(relay, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "public.crt", certificates / "private.key")
    relay._server.socket = context.wrap_socket(relay._server.socket, server_side=True)
    return relay


def test_the_token_for_a_bucket_call_trusts_the_given_authority(gcs, tmp_path):
    authority = issue_certificate(tmp_path)
    issuer = over_tls(Relay(gcs.endpoint, issuing_tokens("t1")), tmp_path)
    fs = gcs.connect(token=user(None, issuer.url.replace("http", "https")), verify=authority)
    with issuer, gcs.watching(issuing_tokens("t1")):
        assert gcs.bucket in fs.listdir("gs://")


@pytest.mark.parametrize("name", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_objects_are_read_with_the_authority_of_the_environment(gcs, tmp_path, monkeypatch, name):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.setenv(name, issue_certificate(tmp_path))
    with over_tls(Relay(gcs.endpoint), tmp_path) as relay:
        plugin = GcsPlugin(token="anon", endpoint_url=relay.url.replace("http", "https"))
        assert plugin.get_children(gcs.root) == []


def test_a_local_token_service_is_not_asked_through_the_proxy(gcs):
    with Relay(gcs.endpoint, lambda *_: Reply(200, {}, b"{}")) as proxy:
        fs = gcs.connect(token=user(None, gcs.relay.url), session_kwargs={"proxy": proxy.url})
        with gcs.watching(issuing_tokens("t1")) as requests:
            assert fs.listdir(gcs.root) == []
    assert [request.path for request in requests] == ["/token"]


def test_credentials_that_cannot_be_asked_for_their_domain_are_explained():
    class OffTheCloud(Credentials):
        @property
        def universe_domain(self):
            raise TransportError("no metadata service")

    with pytest.raises(ValueError, match="cannot configure gs: no metadata service"):
        GcsPlugin(token=OffTheCloud("token"))
