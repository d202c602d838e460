"""Options that people already give to s3fs and gcsfs."""

import inspect
import os
import sys
from collections.abc import Callable, Container, Mapping
from typing import Any

# There are no caches to tune, and the other settings have no effect on results.
IGNORED = frozenset(
    {
        "asynchronous",
        "batch_size",
        "block_size",
        "cache_regions",
        "cache_timeout",
        "cache_type",
        "check_connection",
        "consistency",
        "default_block_size",
        "default_cache_type",
        "default_fill_cache",
        "listings_expiry_time",
        "local_expiry_check",
        "loop",
        "max_concurrency",
        "max_paths",
        "retry_initial",
        "retry_maximum",
        "retry_multiplier",
        "retry_timeout",
        "secure_serialize",
        "skip_instance_cache",
        "use_listings_cache",
    }
)
_IDENTITY = {"anon", "key", "secret", "token", "username", "password", "profile", "session"}
_IDENTITY |= {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"}
_NESTED = {"client_kwargs", "config_kwargs", "s3_additional_kwargs"}
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def configure[T](
    connect: Callable[..., T], protocols: tuple[str, ...], given: Mapping[str, Any]
) -> T:
    """Call `connect` with the options given, on top of fsspec's configuration for `protocols`."""
    configured = _configured(protocols)
    given = {name: value for name, value in given.items() if value is not None}
    # What the caller chooses must win even where it is spelled in another way.
    chosen = {*filter(given.get, given), *given.get("client_kwargs", ())}
    overruled = (chosen | _IDENTITY if chosen & (_IDENTITY - {"token"}) else chosen) - _NESTED
    if "client_kwargs" in configured:
        configured["client_kwargs"] = _without(configured["client_kwargs"], overruled)
    options = _without(merged(_without(configured, overruled), given), IGNORED)
    if as_flag("version_aware", options.pop("version_aware", False)):
        raise ValueError("version_aware is not supported: tffs reads the current version")
    known = inspect.signature(connect).parameters
    if unknown := [name for name in options if name not in known]:
        raise TypeError(
            f"unknown option {unknown[0]!r} for {protocols[0]}; the options are {', '.join(known)}"
        )
    return connect(**options)


def _configured(protocols: tuple[str, ...]) -> dict[str, Any]:
    """To import fsspec would add a tenth to a short command, so it must have something to say."""
    is_in_use = "fsspec" in sys.modules or any(name.startswith("FSSPEC_") for name in os.environ)
    if not (is_in_use or os.path.isdir(os.path.expanduser("~/.config/fsspec"))):
        return {}
    from fsspec.config import conf

    return {name: value for each in protocols for name, value in conf.get(each, {}).items()}


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Like `under | over`, for the dictionaries inside them too."""
    both = (name for name in under.keys() & over.keys() if type(under[name]) is type(over[name]))
    nested = {name: under[name] | over[name] for name in both if type(under[name]) is dict}
    return {**under, **over, **nested}


def _without(options: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def as_flag(name: str, value: object) -> bool:
    """Options from the environment or a command line are text, in which "false" must be false."""
    text = str(value).lower()
    if text not in _FLAGS and text not in ("none", ""):
        raise ValueError(f"the option {name} must be true or false")
    return _FLAGS.get(text, False)


def as_trust(verify: object) -> bool | str:
    """Whether to check certificates, or which authorities to trust. An empty value checks."""
    text = "" if verify is None else str(verify)
    return _FLAGS.get(text.lower(), os.path.expanduser(text) or True)
