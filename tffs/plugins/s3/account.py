"""What the options and boto3 decide: where each request goes, and with which headers."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from botocore import UNSIGNED
from botocore.config import Config

from tffs.errors import unsupported
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.options import as_flag, as_trust
from tffs.plugins.objectstore.transport.http import Settings
from tffs.plugins.s3.sdk import Sdk

_OURS = ("Bucket", "Key", "Checksum", "SSECustomer")
_PLACEHOLDERS = {"Bucket": "bucket", "Key": "key", "UploadId": "id", "PartNumber": 1}
_PLACEHOLDERS |= {"CopySource": "bucket/key", "Delete": {"Objects": []}}


class Route(NamedTuple):
    origin: str
    host: str
    path: str
    """What comes before an object's name: "/" or "/bucket/"."""
    region: str


class Account:
    def __init__(
        self,
        *,
        anon: object = False,
        key: str | None = None,
        secret: str | None = None,
        token: str | None = None,
        username: str | None = None,
        password: str | None = None,
        profile: str | None = None,
        session: object = None,
        endpoint_url: str | None = None,
        region_name: str | None = None,
        use_ssl: object = True,
        verify: bool | str | None = None,
        requester_pays: object = False,
        fixed_upload_size: object = False,
        client_kwargs: Mapping[str, Any] | None = None,
        config_kwargs: Mapping[str, Any] | None = None,
        s3_additional_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        given = {
            "aws_access_key_id": key or username,
            "aws_secret_access_key": secret or password,
            "aws_session_token": token,
            "endpoint_url": endpoint_url,
            "region_name": region_name,
            "verify": verify,
        }
        arguments = {"use_ssl": as_flag("use_ssl", use_ssl), **_tensorflow_io_arguments()}
        for source in (client_kwargs or {}, given):
            arguments |= {name: value for name, value in source.items() if value is not None}
        if (trusted := arguments.pop("verify", "")) != "":
            arguments["verify"] = as_trust(trusted)
        config = Config(**config_kwargs or {})
        if "config" in arguments:
            config = arguments.pop("config").merge(config)
        self.is_anonymous = as_flag("anon", anon) or config.signature_version is UNSIGNED
        # Retries are ours, and a URL signed in the older way fails in newer regions.
        fixed = Config(
            signature_version=UNSIGNED if self.is_anonymous else "s3v4",
            retries={"mode": "standard", "total_max_attempts": 1},
        )
        usual = Settings()
        timeouts = Config(connect_timeout=usual.connect_timeout, read_timeout=usual.read_timeout)
        self.sdk = Sdk(
            session, profile, arguments | {"config": timeouts.merge(config).merge(fixed)}
        )
        self._routes: dict[str, Route] = {}
        self._headers: dict[str, dict[str, str]] = {}
        config = self.sdk.meta.config
        self.endpoint: str = self.sdk.meta.endpoint_url
        self.region: str = self.sdk.meta.region_name
        self.has_fixed_parts = as_flag("fixed_upload_size", fixed_upload_size)
        self.sends_crc32: bool = config.request_checksum_calculation == "when_supported"
        self.settings = Settings(
            arguments.get("verify", self.sdk.ca_bundle or True),
            config.proxies,
            config.client_cert,
            config.connect_timeout or usual.connect_timeout,
            config.read_timeout or usual.read_timeout,
        )
        self._extra = dict(s3_additional_kwargs or {})
        if as_flag("requester_pays", requester_pays):
            self._extra["RequestPayer"] = "requester"
        self._check_extra()

    def route(self, key: Key, region: str | None = None) -> Route:
        """Where a bucket is. With `region`, that is what a redirect has just said."""
        if region or key.bucket not in self._routes:
            with self.sdk.translating_errors(key):
                request = self.sdk.prepare("HeadObject", {"Bucket": key.bucket, "Key": "k"}, region)
            signing = request["context"].get("signing", {})
            if signing.get("signing_name", "s3") != "s3":
                raise unsupported("directory buckets or Outposts", str(key))
            scheme, _, host, path = request["url"].removesuffix("k").split("/", 3)
            host = host.removesuffix(":443" if scheme == "https:" else ":80")
            region = signing.get("region") or region or self.region
            self._routes[key.bucket] = Route(f"{scheme}//{host}", host, f"/{path}", region)
        return self._routes[key.bucket]

    def headers(self, operation: str) -> dict[str, str]:
        """The headers that the options add to an operation."""
        if operation not in self._headers:
            takes = self.sdk.parameters_of(operation).members
            # The key that encrypts a copy also opens its source.
            source = {f"CopySource{n}": v for n, v in self._extra.items() if "SSECustomer" in n}
            extra = {name: value for name, value in (source | self._extra).items() if name in takes}
            self._headers[operation] = self._as_headers(operation, extra)
        return self._headers[operation]

    def write_headers(self, parameters: dict[str, Any]) -> dict[str, str]:
        """The headers for what one file is written with."""
        for name in parameters:
            # A customer's key is needed by every later request too, so it is no option of a file.
            if name not in self.sdk.parameters_of(
                "CreateMultipartUpload"
            ).members or name.startswith(_OURS):
                raise TypeError(f"an S3 writer got an unexpected keyword argument {name!r}")
        return self._as_headers("PutObject", parameters)

    def payer(self) -> dict[str, str]:
        """The one option that requests made by boto3 need."""
        return {name: value for name, value in self._extra.items() if name == "RequestPayer"}

    def _as_headers(self, operation: str, extra: dict[str, Any]) -> dict[str, str]:
        """Parameters, as boto3 would send them."""
        if not extra:
            return {}
        required = {
            name: _PLACEHOLDERS[name] for name in self.sdk.parameters_of(operation).required_members
        }
        plain = self.sdk.prepare(operation, required)["headers"]
        full = self.sdk.prepare(operation, required | extra)["headers"]
        headers = {name.lower(): str(value) for name, value in full.items() if name not in plain}
        if not all(f"{name}{value}".isprintable() for name, value in headers.items()):
            raise ValueError(f"{', '.join(extra)} must not hold control characters")
        return headers

    def _check_extra(self) -> None:
        # Uploads always carry a checksum of our own.
        self._extra.pop("ChecksumAlgorithm", None)
        for name in self._extra:
            if not any(
                name in self.sdk.parameters_of(op).members for op in ("PutObject", "CopyObject")
            ):
                raise TypeError(f"unknown option {name!r} in s3_additional_kwargs")


def _tensorflow_io_arguments() -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if (endpoint := os.environ.get("S3_ENDPOINT")) and "AWS_ENDPOINT_URL_S3" not in os.environ:
        scheme = "http" if os.environ.get("S3_USE_HTTPS") == "0" else "https"
        arguments["endpoint_url"] = endpoint if "://" in endpoint else f"{scheme}://{endpoint}"
    if trusted := os.environ.get("S3_CA_FILE") or os.environ.get("S3_CA_PATH"):
        arguments["verify"] = trusted
    if os.environ.get("S3_VERIFY_SSL") == "0":
        arguments["verify"] = False
    return arguments
