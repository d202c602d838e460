import pytest
from support.stores import gcs_store, s3_store

from tffs.plugins.objectstore import retry
from tffs.plugins.objectstore.transport.link import Link


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_DELAY", 0.001)


@pytest.fixture
def s3(s3_endpoint):
    with s3_store(s3_endpoint) as store:
        yield store


@pytest.fixture
def minio(minio_endpoint):
    """For what moto does not check: signatures, checksums and rights."""
    with s3_store(minio_endpoint) as store:
        yield store


@pytest.fixture
def gcs(gcs_endpoint, monkeypatch):
    """It writes in parts, as the real one would, though it is near."""
    with gcs_store(gcs_endpoint) as store:
        client = store.fs.table.plugin.client
        monkeypatch.setattr(client, "limits", client.limits._replace(max_near_put=0))
        yield store


@pytest.fixture(params=["s3", "gcs"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def far_away(store, monkeypatch):
    link = store.fs.table.plugin.client.link
    monkeypatch.setattr(Link, "is_distant", True)
    monkeypatch.setattr(Link, "observe", lambda *_: None)
    monkeypatch.setattr(link, "_latency", 0.02)
    monkeypatch.setattr(link, "_rate", 80e6)
    monkeypatch.setattr(link, "under_way", set())
    return link
