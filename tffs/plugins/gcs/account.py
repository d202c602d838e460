"""All that Google's SDK decides: credentials, project and endpoint."""

import json
import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import google.auth
import google.auth.compute_engine
import google.oauth2.credentials
import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth import _cloud_sdk
from google.auth.credentials import AnonymousCredentials, Credentials, with_scopes_if_required
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud import storage
from google.oauth2 import service_account

from tffs.errors import Code
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.options import as_flag, as_trust
from tffs.plugins.objectstore.retry import Effect, code_of_status, failure, retried
from tffs.plugins.objectstore.transport.http import Settings

_ACCESS = ("read_only", "read_write", "full_control")


class Account:
    def __init__(
        self,
        *,
        project: str | None = None,
        token: str | os.PathLike[str] | Mapping[str, Any] | Credentials | None = None,
        anon: object = False,
        access: str = "full_control",
        endpoint_url: str | None = None,
        requester_pays: bool | str = False,
        default_location: str | None = None,
        kms_key_name: str | None = None,
        verify: bool | str = True,
        timeout: float | None = None,
        requests_timeout: float | None = None,
        session_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if access not in _ACCESS:
            raise ValueError(f"access must be one of {', '.join(_ACCESS)}")
        session = dict(session_kwargs or {})
        proxy = session.pop("proxy", None)
        timeout = getattr(session.pop("timeout", None), "sock_read", None) or timeout
        if unknown := session.keys() - {"trust_env"}:
            raise TypeError(f"unknown option {min(unknown)!r} in session_kwargs; it takes proxy")
        verify = as_trust(verify)
        # Google's client heeds these, and object requests must trust what it trusts.
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        self.settings = Settings(
            bundle if bundle and verify is True else verify,
            {"http": proxy, "https": proxy} if proxy else None,
            read_timeout=float(requests_timeout or timeout or Settings().read_timeout),
        )
        self.location, self.kms_key_name = default_location, kms_key_name
        emulator = os.environ.get("STORAGE_EMULATOR_HOST", "")
        # As in Google's client, an emulator is not sent anyone's credentials unasked.
        if as_flag("anon", anon) or (token is None and emulator and not endpoint_url):
            token = "anon"
        endpoint, scheme = (endpoint_url, "https") if endpoint_url else (emulator, "http")
        self._endpoint = endpoint if not endpoint or "://" in endpoint else f"{scheme}://{endpoint}"
        scopes = [f"https://www.googleapis.com/auth/devstorage.{access}"]
        self._credentials, own_project = _credentials(token, scopes)
        self.project = project or os.environ.get("GCSFS_DEFAULT_PROJECT") or own_project
        self._process, self._lock = os.getpid(), threading.Lock()
        try:
            self._client = self._new_client()
        except GoogleAuthError as error:  # It may ask the machine's metadata service.
            raise ValueError(f"cannot configure gs: {error.args[0]}") from None
        self.endpoint: str = self._client.api_endpoint.rstrip("/")
        self.billed = _billed_project(requester_pays, self.project)

    def headers(self, key: Key, refused: str | None = None) -> dict[str, str]:
        """The headers that say who we are, with a token that is neither expired nor `refused`."""
        headers: dict[str, str] = {}
        credentials = self._credentials
        if isinstance(credentials, AnonymousCredentials):
            return headers
        try:
            if refused or not credentials.valid:
                self._enter_process()
                with self._lock, self._token_session() as session:
                    if refused == f"Bearer {credentials.token}" or not credentials.valid:
                        credentials.refresh(Request(session))
        except GoogleAuthError as error:
            raise self._explain(error, key) from None
        self._credentials.apply(headers)
        return headers

    @property
    def can_refresh(self) -> bool:
        credentials = self._credentials  # A user's saved token may come without its expiry.
        return bool(credentials.expiry or getattr(credentials, "refresh_token", None))

    @retried
    def call[T](self, key: Key, request: Callable[[Any], T]) -> T:
        """Make a rare request through Google's client."""
        self._enter_process()
        try:
            return request(self._client)
        except (GoogleAPICallError, GoogleAuthError, requests.RequestException) as error:
            raise self._explain(error, key) from None

    def _explain(self, error: Exception, key: Key) -> OSError:
        if isinstance(error, GoogleAPICallError):
            return failure(code_of_status(error.code or 500), error.message, key, self.endpoint)
        if isinstance(error, TransportError | requests.RequestException):
            return failure(Code.UNAVAILABLE, str(error), key, self.endpoint, Effect.UNREACHED)
        code = Code.UNAVAILABLE if getattr(error, "retryable", False) else Code.UNAUTHENTICATED
        return failure(code, f"cannot get credentials: {error.args[0]}", key, self.endpoint)

    def _enter_process(self) -> None:
        if self._process != os.getpid():  # The parent's client holds the parent's connections.
            self._process, self._lock = os.getpid(), threading.Lock()
            self._client = self._new_client()

    def _new_client(self) -> Any:
        options = {"api_endpoint": self._endpoint} if self._endpoint else None
        session = AuthorizedSession(self._credentials, auth_request=Request(self._token_session()))
        self._configure(session, self.settings.proxies or {})
        return storage.Client(self.project, self._credentials, session, client_options=options)

    def _token_session(self) -> requests.Session:
        # Only a machine's own metadata service gives tokens over HTTP, and no proxy can reach it.
        proxies = self.settings.proxies
        return self._configure(requests.Session(), {"https": proxies["https"]} if proxies else {})

    def _configure(self, session: requests.Session, proxies: Mapping[str, str]) -> requests.Session:
        # Given with each request, since the environment outranks a session's own settings.
        send: Any = partial(session.request, verify=self.settings.verify)

        def request(*arguments: Any, **options: Any) -> Any:
            return send(*arguments, proxies=dict(proxies), **options)

        session.request = request  # type: ignore[method-assign]
        return session


def _credentials(token: Any, scopes: list[str]) -> tuple[Any, str | None]:
    """Credentials and their project, from `token` as gcsfs reads it."""
    if isinstance(token, Credentials):
        return with_scopes_if_required(token, scopes), getattr(token, "project_id", None)
    if token == "anon":
        return AnonymousCredentials(), None
    if token == "cloud":
        return google.auth.compute_engine.Credentials(), None
    if token in ("cache", "browser"):
        raise ValueError(
            f"token={token!r} is not supported: run gcloud auth application-default login"
        )
    if token in (None, "google_default"):
        try:
            credentials, project = google.auth.default(scopes)
        except DefaultCredentialsError as error:
            has_login = os.path.isfile(_cloud_sdk.get_application_default_credentials_path())
            if token or has_login or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
                raise ValueError(f"cannot configure gs: {error}") from None
            return AnonymousCredentials(), None  # Public buckets need nothing.
        return credentials, project
    if not isinstance(token, Mapping):
        is_path, token = isinstance(token, os.PathLike), os.fspath(token)
        is_path = is_path or token.startswith(("/", "~", ".")) or token.endswith(".json")
        if token.lstrip().startswith("{"):
            token = json.loads(token)
        elif os.path.exists(path := os.path.expanduser(token)) or is_path:
            with open(path, "rb") as file:
                token = json.load(file)
        elif token.isprintable():
            return google.oauth2.credentials.Credentials(token), None
        else:
            raise ValueError("token must not hold control characters")
    kind = token.get("type", "service_account" if "private_key" in token else "authorized_user")
    if kind == "authorized_user":
        return google.oauth2.credentials.Credentials.from_authorized_user_info(token), None
    if kind != "service_account":
        raise ValueError(f"give credentials of type {kind!r} in GOOGLE_APPLICATION_CREDENTIALS")
    account = service_account.Credentials.from_service_account_info(token, scopes=scopes)
    return account, account.project_id


def _billed_project(requester_pays: bool | str, project: str | None) -> str | None:
    try:
        if not as_flag("requester_pays", requester_pays):
            return None
    except ValueError:
        return str(requester_pays)
    if not project:
        raise ValueError("requester_pays needs a project to bill")
    return project
