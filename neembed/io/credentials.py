"""Keep the credentials in a URL or in `storage_options` out of messages."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from neembed.base.errors import InputError

# A password may hold an unquoted @ or /, and pathlib leaves one slash after the scheme.
_LOGIN = re.compile(r"(\w\w://?)((?:[^/:]+:(?!:|\d+/)[^@]*)?[^/]*)@")
_START = r"(?:(?<!\w)|(?<=%[0-9A-F]{2}))"  # of a word, perhaps in a URL that has been quoted
_SECRET_OPTION = re.compile(r"(?i)key|secret|sig|token|pass|credential|auth|connection_string|headers|cookies")


def public_name(path: object) -> str:
    """A path as messages show it: without the login or signature that a URL may hold."""
    return _split_query(_LOGIN.sub(r"\1", str(path)))[0]


def redacted(message: object, *settings: Any) -> str:
    """Another library's message, without the credentials in `settings`, which are URLs and storage options."""
    text = str(message)
    for secret in sorted(filter(None, _secrets(settings)), key=len, reverse=True):
        forms = secret, repr(secret)[1:-1], quote(secret), unquote(secret), secret.replace(" ", "+")
        text = re.sub(rf"{_START}(?:{'|'.join(map(re.escape, forms))})(?!\w)", "***", text)
    return re.sub(r"""\w\w+:/[^\s'"]+""", lambda url: public_name(url[0]), text)


@contextmanager
def credentials_hidden(*settings: Any) -> Iterator[None]:
    """Redact an error, and drop its causes, if its traceback would show credentials."""
    try:
        yield
    except Exception as error:
        if redacted(trace := "".join(traceback.format_exception(error)), *settings) == trace:
            raise
        if (message := redacted(error, *settings)) == str(error):
            raise error from None
        # Another library's class may need more than a message.
        kind = next(kind for kind in type(error).__mro__ if kind is InputError or kind.__module__ == "builtins")
        raise kind(message) from None


def _split_query(path: str) -> tuple[str, str]:
    """Outside the web, a ? with no = after it is a glob's."""
    found = re.fullmatch(r"(.*?https?:/[^?]*)\?(.*)|(.*?\w\w:/.*?)\?([^/]*=.*)", path, re.DOTALL)
    return (found[1] or found[3], found[2] or found[4] or "") if found else (path, "")


def _secrets(value: Any, is_secret: bool = False) -> list[str]:
    if isinstance(value, Mapping):
        options = ((own, is_secret or bool(_SECRET_OPTION.search(str(name)))) for name, own in value.items())
        return [secret for option in options for secret in _secrets(*option)]
    if isinstance(value, list | tuple):
        return [secret for own in value for secret in _secrets(own, is_secret)]
    if is_secret and isinstance(value, str):
        return [value]
    logins = [login for _, login in _LOGIN.findall(str(value)) if ":" in login]
    passwords = [login.partition(":")[2] for login in logins]
    query = _split_query(_LOGIN.sub(r"\1", str(value)))[1]  # other libraries may quote it with no scheme before it
    tokens = [query, *(field.partition("=")[2] for field in query.split("&") if _SECRET_OPTION.search(field))]
    # A parser that takes / for the end of the host, or of a folder, reports only what comes before it.
    return [it for whole in (*logins, *passwords, *tokens) for it in (whole, re.split("[/?#]", whole)[0])]
