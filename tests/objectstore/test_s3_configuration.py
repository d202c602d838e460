import base64
import contextlib
import datetime
import json
import os
import pickle
import sys
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import fsspec.config
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import servers
from support.needs import need_program
from support.relay import Relay, Reply
from support.stores import MIB, noise

import tffs
from tffs import Code, table
from tffs.plugins.objectstore import retry
from tffs.plugins.objectstore.client import Key
from tffs.plugins.s3 import S3Plugin, signing
from tffs.plugins.s3.account import Account


def fresh(**options):
    """Not shared with other tests, so it reads the environment anew."""
    return table.build(S3Plugin(**options))


@given(
    st.text(min_size=1),
    st.text(),
    st.sampled_from([None, "a/token+="]),
    st.text(st.characters(min_codepoint=32, max_codepoint=126)),
)
def test_signatures_are_botocores(key, prefix, token, value):
    credentials = botocore.credentials.Credentials("id", "secret", token)
    path, query = "/bucket/" + quote(key), f"a=&prefix={quote(prefix, safe='')}"
    headers = {"host": "example.test", "x-amz-meta-a": value}
    signing.sign(credentials, "eu-west-1", "PUT", path, query, headers)
    ours = headers.pop("authorization")
    request = botocore.awsrequest.AWSRequest("PUT", f"https://example.test{path}?{query}", headers)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = botocore.auth.S3SigV4Auth(credentials, "s3", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert ours.endswith(f"Signature={signer.signature(text, request)}")


@pytest.mark.parametrize(
    ("bucket", "config", "origin", "path"),
    [
        ("plain", {}, "https://plain.s3.eu-west-1.amazonaws.com", "/"),
        ("with.dots", {}, "https://s3.eu-west-1.amazonaws.com", "/with.dots/"),
        (
            "plain",
            {"use_accelerate_endpoint": True},
            "https://plain.s3-accelerate.amazonaws.com",
            "/",
        ),
    ],
)
def test_boto3_chooses_the_address(monkeypatch, bucket, config, origin, path):
    monkeypatch.delenv("AWS_ENDPOINT_URL")  # Nothing is sent.
    account = Account(region_name="eu-west-1", config_kwargs={"s3": config})
    route = account.route(Key("s3", bucket, ""))
    assert (route.origin, route.path, route.region) == (origin, path, "eu-west-1")


def test_options_as_s3fs_spells_them(minio, monkeypatch, tmp_path):
    minio.put("f", b"data")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    (tmp_path / "keys").write_text(
        f"[p]\naws_access_key_id={servers.KEY}\naws_secret_access_key={servers.SECRET}\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    url = minio.endpoint
    in_client = {"aws_access_key_id": servers.KEY, "aws_secret_access_key": servers.SECRET}
    for options in (
        {"key": servers.KEY, "secret": servers.SECRET, "endpoint_url": url, "anon": "false"},
        {"client_kwargs": {"endpoint_url": url, **in_client}, "default_block_size": 5},
        {"profile": "p", "endpoint_url": url, "config_kwargs": {"retries": {"max_attempts": 3}}},
    ):
        assert fresh(**options).read_range(minio / "f") == b"data"


@pytest.mark.parametrize("source", ["S3_ENDPOINT", "fsspec"])
def test_endpoints_that_were_set_for_other_libraries(s3, monkeypatch, source):
    s3.put("f", b"data")
    if source == "fsspec":
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": s3.endpoint})
    else:
        monkeypatch.setenv("S3_ENDPOINT", s3.endpoint)
    assert fresh().read_range(s3 / "f") == b"data"


@pytest.mark.parametrize(
    "options",
    [{"endpoint": "x"}, {"s3_additional_kwargs": {"Acl": "x"}}, {"config_kwargs": {"x": 1}}],
)
def test_an_unknown_option_is_an_error(options):
    with pytest.raises(TypeError, match=r"'(endpoint|Acl|x)'"):
        tffs.filesystem("s3", **options)


def test_the_callers_endpoint_and_identity_overrule_fsspecs(minio, monkeypatch):
    configured = {"endpoint_url": "http://127.0.0.1:9", "anon": True, "token": "stale"}
    monkeypatch.setitem(fsspec.config.conf, "s3", configured)
    ops = fresh(client_kwargs=minio.options, key=servers.KEY, secret=servers.SECRET)
    assert ops.get_children(minio.root) == []


def test_anonymous_requests_are_unsigned(s3):
    with s3.watching(lambda *_: Reply(416)) as requests:
        s3.connect(anon=True).read_bytes(s3 / "f")
    assert "authorization" not in requests[0].headers


def test_extra_parameters_reach_the_requests_that_take_them(s3):
    extra = {"ServerSideEncryption": "AES256", "SSECustomerKey": "k" * 32}
    fs = s3.connect(s3_additional_kwargs=extra, requester_pays=True)

    def plain(request, forward):
        reply = b"<CopyObjectResult/>" if "x-amz-copy-source" in request.headers else b""
        return Reply(200, {"etag": '"e"'}, reply)

    with s3.watching(plain) as requests:
        fs.write_bytes(s3 / "f", b"")
        fs.read_bytes(s3 / "f")
        fs.copy(s3 / "f", s3 / "g")
    put, get, copy = (request.headers for request in requests)
    assert put["x-amz-server-side-encryption"] == "AES256"
    assert "x-amz-server-side-encryption" not in get
    assert get["x-amz-request-payer"] == "requester"
    key = base64.b64encode(b"k" * 32).decode()
    assert get["x-amz-server-side-encryption-customer-key"] == key
    assert copy["x-amz-copy-source-server-side-encryption-customer-key"] == key


def test_stores_without_crc32_get_an_md5(s3):
    fs = s3.connect(config_kwargs={"request_checksum_calculation": "when_required"})
    with s3.watching() as requests:
        fs.write_bytes(s3 / "f", b"data")
    assert "content-md5" in requests[0].headers
    assert "x-amz-checksum-crc32" not in requests[0].headers


def test_credentials_are_refreshed(s3, monkeypatch, tmp_path):
    soon = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=5)).isoformat()
    answer = json.dumps(
        {"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "s", "Expiration": soon}
    )
    (tmp_path / "keys.py").write_text(f"import os; print({answer!r} % os.getpid())")
    (tmp_path / "config").write_text(
        f"[profile p]\ncredential_process={sys.executable} {tmp_path}/keys.py"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    ops = fresh(profile="p", **s3.options)
    with s3.watching(lambda *_: Reply(416)) as requests:
        ops.read_range(s3 / "f")
        ops.read_range(s3 / "f")
    assert len({request.headers["authorization"].split("/")[0] for request in requests}) == 2


@pytest.mark.parametrize("status", [301, 400])
def test_a_redirect_to_the_buckets_region_is_followed_once(s3, status):
    def only_in_ireland(request, forward):
        if "/eu-west-1/" in request.headers["authorization"]:
            return Reply(
                200,
                {"etag": '"e"'},
            )
        if status == 301:
            return Reply(301, {"x-amz-bucket-region": "eu-west-1"})
        is_bucket = request.path == f"/{s3.bucket}"
        return Reply(403, {"x-amz-bucket-region": "eu-west-1"}) if is_bucket else Reply(400)

    ops = fresh(**s3.options)
    with s3.watching(only_in_ireland):
        assert ops.stat(s3 / "f").version == '"e"'
    with s3.watching(only_in_ireland) as requests:
        ops.stat(s3 / "f")
    assert len(requests) == 1


@pytest.mark.parametrize("source", ["option", "environment"])
def test_a_proxy_is_used(s3, monkeypatch, source):
    with Relay(s3.endpoint) as proxy, proxy.watching(lambda *_: Reply(416)) as requests:
        if source == "environment":
            monkeypatch.setenv("HTTP_PROXY", proxy.url)
        config = {"proxies": {"http": proxy.url}} if source == "option" else {}
        fresh(endpoint_url=s3.endpoint, config_kwargs=config).read_range(s3 / "f")
    assert requests[0].target == f"{s3.endpoint}/{s3.bucket}/f"


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("path", ["bucket/f", ""])
@pytest.mark.parametrize("login", ["http://u:hunter2/x", "http://u:hunter2 '", "u:hunter2#"])
def test_a_mistyped_proxy_keeps_its_password_secret(scheme, path, login, monkeypatch):
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    url = f"http://127.0.0.1:{servers.free_port()}"
    proxy = f"{login}@{url.removeprefix('http://')}"
    options = {
        "s3": {"config_kwargs": {"proxies": {"http": proxy}}},
        "gs": {"session_kwargs": {"proxy": proxy}, "project": "p"},
    }
    fs = tffs.filesystem(scheme, endpoint_url=url, anon=True, **options[scheme])
    with pytest.raises(ConnectionError) as caught:
        fs.listdir(f"{scheme}://{path}")
    assert "hunter2" not in str(caught.value)


def test_a_key_that_may_not_list_reads_and_writes(s3):
    def no_listing(request, forward):
        reply = forward(request)
        return Reply(403) if "list-type" in request.query or reply.status == 404 else reply

    with s3.watching(no_listing):
        s3.fs.makedirs(s3 / "d")
        for name, mode in (("d/w", "wb"), ("d/x", "xb"), ("d/a", "ab"), ("d/a", "ab")):
            with s3.fs.open(s3 / name, mode) as file:
                file.write(b"data")
        s3.fs.rename(s3 / "d/w", s3 / "d/moved")
        s3.fs.remove(s3 / "d/x")
        assert s3.fs.read_bytes(s3 / "d/a") == b"datadata"
        with pytest.raises(PermissionError):
            s3.fs.exists(s3 / "d/missing")
    assert s3.keys() == ["d/", "d/a", "d/moved"]


@pytest.mark.parametrize("call", ["read_bytes", "exists", "listdir", "glob", "makedirs"])
def test_wrong_credentials_name_uri_endpoint_and_cause_but_no_secret(minio, call):
    fs = minio.connect(key=servers.KEY, secret="hunter2")
    with pytest.raises(PermissionError, match="SignatureDoesNotMatch") as caught:
        getattr(fs, call)(minio / "f")
    assert minio / "f" in str(caught.value) and minio.relay.url in str(caught.value)
    assert caught.value.code is Code.UNAUTHENTICATED
    assert "hunter2" not in f"{caught.value} {fs!r}"


def test_a_missing_bucket_is_named_as_the_cause(s3):
    for call in (s3.fs.read_bytes, s3.fs.stat, s3.fs.listdir):
        with pytest.raises(FileNotFoundError, match=f"NoSuchBucket.*{s3.relay.url}.*s3://absent/f"):
            call("s3://absent/f")


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("path", ["bucket/f", ""])
def test_an_unreachable_endpoint(scheme, path, monkeypatch):
    monkeypatch.setattr(retry, "UNREACHABLE_SECONDS", 0)
    url = f"http://127.0.0.1:{servers.free_port()}"
    with pytest.raises(ConnectionError, match=f"{url}.*{scheme}://{path}"):
        tffs.filesystem(scheme, endpoint_url=url, anon=True).listdir(f"{scheme}://{path}")


def test_an_endpoint_that_has_answered_is_waited_for(store, monkeypatch):
    monkeypatch.setattr(retry, "UNREACHABLE_SECONDS", 0)
    store.put("f", b"data")
    with Relay(store.endpoint, hanging_up) as relay:
        fs = store.connect(endpoint_url=relay.url)
        assert fs.read_bytes(store / "f") == b"data"
    with contextlib.ExitStack() as stack:

        def restart(delay):
            monkeypatch.setattr(retry, "sleep", time.sleep)
            stack.enter_context(Relay(store.endpoint, port=urlsplit(relay.url).port))

        monkeypatch.setattr(retry, "sleep", restart)
        assert fs.read_bytes(store / "f") == b"data"
        assert retry.sleep is not restart


def hanging_up(request, forward):
    reply = forward(request)
    reply.headers["connection"] = "close"
    return reply


def test_a_pickled_filesystem_keeps_its_options(store):
    store.put("f", b"data")
    assert pickle.loads(pickle.dumps(store.fs)).read_bytes(store / "f") == b"data"


def test_over_tls(tmp_path, monkeypatch):
    need_program("minio")
    bundle = servers.issue_certificate(tmp_path)
    with servers.minio(tmp_path) as url:
        fs = tffs.filesystem("s3", endpoint_url=url, client_kwargs={"verify": bundle})
        fs.mkdir("s3://tls")
        for data in (b"small", noise(17 * MIB)):
            fs.write_bytes("s3://tls/d/a b+é", data)
            with fs.open("s3://tls/d/a b+é", "ab") as file:
                file.write(b"more")
            fs.copy("s3://tls/d/a b+é", "s3://tls/d/copy")
            assert fs.read_bytes("s3://tls/d/copy") == data + b"more"
        fs.rmtree("s3://tls/d")
        for verify, uri in (None, "s3://tls"), ("true", "s3://tls"), ("", "s3://"):
            with pytest.raises(OSError, match="certificate"):
                fresh(endpoint_url=url, verify=verify).get_children(uri)
        monkeypatch.setenv("HOME", str(tmp_path))
        for verify in "false", Path("~", os.path.relpath(bundle, tmp_path)):
            assert fresh(endpoint_url=url, verify=verify).get_children("s3://tls") == []
        for name, value in (("AWS_CA_BUNDLE", bundle), ("S3_VERIFY_SSL", "0")):
            with monkeypatch.context() as patch:
                patch.setenv(name, value)
                assert fresh(endpoint_url=url).get_children("s3://tls") == []
