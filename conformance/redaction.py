"""Making what a plugin said fit for a report: no secrets, and no control characters."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

HIDDEN = "***"

_PUBLIC_OPTION = re.compile(r"(.*_)?(endpoint|endpoint_url|host|port|region|region_name|project)")
_SECRET_VARIABLE = re.compile(r"SECRET|TOKEN|PASSWORD|_KEY|_SAS")
_PASSWORD_IN_URI = re.compile(r"(?<=://)([^/:@\s]*):([^/\s]*)@")
_SHORTEST_SECRET = 5  # Hiding every "1" or "anon" in a report would only garble it.


def option_word(name: str, value: Any) -> str:
    """An option as the command line takes it. Any value may be a secret unless known not to be."""
    if any(_secrets_in(name, value)):
        return f"{name}={HIDDEN}"
    return f"{name}={value if isinstance(value, str) else json.dumps(value)}"


def cleaned(text: str, options: Mapping[str, Any], root: str = "") -> str:
    passwords = [password for _, password in _PASSWORD_IN_URI.findall(root)]
    secrets = {*_secrets_in("", options), *passwords, *map(unquote, passwords)}
    secrets |= {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    secrets |= {line for secret in secrets for line in secret.splitlines()}  # Calls join lines.
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN).replace(repr(secret)[1:-1], HIDDEN)
    text = _PASSWORD_IN_URI.sub(rf"\1:{HIDDEN}@", text)
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _secrets_in(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets_in(str(key), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets_in(name, item)
    elif not (value is None or isinstance(value, bool) or _is_public(name, str(value))):
        yield str(value)


def _is_public(name: str, value: str) -> bool:
    return bool(_PUBLIC_OPTION.fullmatch(name)) and not re.search("[@?]", value)
