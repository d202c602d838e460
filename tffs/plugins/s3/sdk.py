"""boto3, safe across fork, with its errors made ours."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import boto3
import botocore.session
from botocore import exceptions
from botocore.credentials import RefreshableCredentials

from tffs.errors import Code
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.retry import Effect, failure, retried
from tffs.plugins.s3 import replies
from tffs.plugins.s3.signing import Credentials

_ERRORS = [
    (exceptions.ParamValidationError, Code.INVALID_ARGUMENT, Effect.REFUSED),
    (exceptions.SSLError, Code.UNKNOWN, Effect.REFUSED),
    (exceptions.ConnectionError, Code.UNAVAILABLE, Effect.UNREACHED),
    (exceptions.HTTPClientError, Code.UNAVAILABLE, Effect.UNKNOWN),
    # What is left are the many ways of having no credentials.
    (exceptions.BotoCoreError, Code.UNAUTHENTICATED, Effect.REFUSED),
]


class _Prepared(Exception):
    """Carries a request out of boto3 in place of sending it."""


class Sdk:
    def __init__(self, session: object, profile: str | None, arguments: Mapping[str, Any]) -> None:
        if session and type(session) not in (boto3.Session, botocore.session.Session):
            raise TypeError("session must be boto3's or botocore's; for aiobotocore, pass profile")
        self._given, self._profile, self._arguments = session, profile, dict(arguments)
        self._preparing = threading.local()
        try:
            self._start()
        except exceptions.BotoCoreError as error:
            raise ValueError(f"cannot configure s3: {error}") from None
        self.meta = self.client().meta
        self.ca_bundle: str | None = self._session._session.get_config_variable("ca_bundle")

    def client(self, region: str | None = None) -> Any:
        if self._process != os.getpid():
            self._start()
        with self._lock:
            if region not in self._clients:
                arguments = self._arguments | ({"region_name": region} if region else {})
                self._clients[region] = client = self._session.client("s3", **arguments)
                client.meta.events.register_last("before-call.s3", self._intercept)
            return self._clients[region]

    def credentials(self, key: Key) -> Credentials:
        """Today's credentials: boto3 refreshes them before they expire."""
        if self._credentials is None:
            cause = "found no credentials; for a public bucket, pass anon=True"
            raise failure(Code.UNAUTHENTICATED, cause, key, self.meta.endpoint_url)
        credentials: Credentials = self._credentials
        if isinstance(credentials, RefreshableCredentials):
            with self.translating_errors(key):
                credentials = self.client()._get_credentials().get_frozen_credentials()
        return credentials

    @retried
    def call(self, key: Key, method: str, /, **parameters: Any) -> Any:
        """Make one of the rare requests."""
        with self.translating_errors(key):
            return getattr(self.client(), method)(**parameters)

    def prepare(
        self, operation: str, parameters: Mapping[str, Any], region: str | None = None
    ) -> Any:
        """The URL, headers and context with which boto3 would send a request."""
        self._preparing.is_on = True
        try:
            getattr(self.client(region), botocore.xform_name(operation))(**parameters)
        except _Prepared as prepared:
            return prepared.args[0]
        finally:
            self._preparing.is_on = False

    def parameters_of(self, operation: str) -> Any:
        return self.meta.service_model.operation_model(operation).input_shape

    @contextlib.contextmanager
    def translating_errors(self, key: Key) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            name, message = (error.response["Error"].get(f, "") for f in ("Code", "Message"))
            raise replies.error(status, name, message, key, self.meta.endpoint_url) from None
        except exceptions.BotoCoreError as error:
            _, code, effect = next(row for row in _ERRORS if isinstance(error, row[0]))
            raise failure(code, str(error), key, self.meta.endpoint_url, effect) from None

    def _start(self) -> None:
        """A forked child starts anew: the parent's session holds its connections and locks."""
        given = self._given
        is_whole = isinstance(given, boto3.Session)
        self._session: Any = (
            given if is_whole else boto3.Session(botocore_session=given, profile_name=self._profile)
        )
        self._clients: dict[str | None, Any] = {}
        self._lock, self._process = threading.RLock(), os.getpid()
        self._credentials: Any = self.client()._get_credentials()

    def _intercept(self, params: dict[str, Any], **_: object) -> None:
        if getattr(self._preparing, "is_on", False):
            raise _Prepared(params)
