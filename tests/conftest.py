import os
import signal

import pytest
from hypothesis import settings
from support import servers
from support.needs import need_program
from support.relay import Relay

import tffs.fsspec.protocols  # noqa: F401  It must listen before a test sets the listeners aside.

servers.isolate_environment()
# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def minio_endpoint():
    need_program("minio")
    with servers.minio() as url:
        yield url


@pytest.fixture(scope="session")
def moto_endpoint():
    with servers.moto() as url:
        yield url


@pytest.fixture(scope="session")
def s3_endpoint(request):
    """moto, or MinIO if TFFS_TEST_S3=minio."""
    is_minio = os.environ.get("TFFS_TEST_S3") == "minio"
    return request.getfixturevalue("minio_endpoint" if is_minio else "moto_endpoint")


@pytest.fixture(scope="session")
def fake_gcs_endpoint():
    with servers.fake_gcs() as url:
        yield url


@pytest.fixture(scope="session")
def gcs_endpoint(fake_gcs_endpoint):
    """fake-gcs-server, made to keep the conditions that it ignores."""
    from support.strict_gcs import StrictGcs

    with Relay(fake_gcs_endpoint, StrictGcs()) as relay:
        yield relay.url
