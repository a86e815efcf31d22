"""Reads from Lambda Cloud's API. Private to this collection. No error from here holds the key."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterator
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

from ansible.module_utils.urls import open_url

from ._host.model.errors import GpufleetError
from ._lambda_records import ApiRecord, instance_record, instance_type_record

T = TypeVar("T")

DEFAULT_URL = "https://cloud.lambda.com/api/v1"
DEFAULT_TIMEOUT = 30
# Lambda's CDN turns away urllib's own.
_USER_AGENT = "gpufleet.nvidia (Ansible)"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TRANSIENT = (429, 502, 503, 504)
_ATTEMPTS = 5
_LONGEST_WAIT = 60
_MOST_PAGES = 1000


class LambdaApi:
    def __init__(self, key: str | None, url: str, timeout: int) -> None:
        self._key = _checked_key(key)
        self._url = _checked_url(url)
        if not 1 <= timeout <= 3600:
            raise GpufleetError(f"timeout is {timeout}. Use 1 to 3600 seconds.")
        self._timeout = timeout

    def instances(self) -> list[ApiRecord]:
        # An instance can move to the next page between two requests, and come twice.
        found = self._read("instances", lambda data: [instance_record(each) for each in data])
        return list({record["id"]: record for record in found}.values())

    def instance_types(self) -> list[ApiRecord]:
        return list(self._read("instance-types", lambda data: [instance_type_record(each) for each in data.values()]))

    def _read(self, path: str, convert: Callable[[Any], list[T]]) -> Iterator[T]:
        tokens: list[str] = []
        while len(tokens) < _MOST_PAGES:
            body = self._get(f"{path}?{urlencode({'page_token': tokens[-1]})}" if tokens else path)
            try:
                page = json.loads(body)
                yield from convert(page["data"])
            except (ValueError, LookupError, TypeError, AttributeError):
                # Neither the body nor the cause is shown, since a body can hold Jupyter tokens.
                raise GpufleetError(f"{self._url}/{path} did not answer as Lambda's API does. Check api_url.") from None
            if not page.get("page_token"):
                return
            if page["page_token"] in tokens:
                break
            tokens.append(page["page_token"])
        raise GpufleetError(f"Lambda's API does not come to an end of its pages of {path}.")

    def _get(self, path: str, attempt: int = 1) -> bytes:
        try:
            return self._request(path)
        except HTTPError as error:
            wait = _retry_after(error.headers.get("Retry-After"), default=2 ** (attempt - 1))
            if error.code not in _TRANSIENT or attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                raise GpufleetError(_explain(error, attempt, wait, self._key)) from None
        except (OSError, HTTPException) as error:
            reason = str(getattr(error, "reason", error)).replace(self._key, "********")
            raise GpufleetError(f"Cannot reach Lambda's API at {self._url}: {reason}.") from None
        time.sleep(wait)
        return self._get(path, attempt + 1)

    def _request(self, path: str) -> bytes:
        with open_url(
            f"{self._url}/{path}",
            headers={"Authorization": f"Bearer {self._key}", "Accept": "application/json"},
            http_agent=_USER_AGENT,
            timeout=self._timeout,
            # A redirect or a .netrc entry could send the key elsewhere, or replace it.
            follow_redirects="none",
            use_netrc=False,
            use_proxy=urlsplit(self._url).hostname not in _LOOPBACK,
        ) as response:
            return bytes(response.read())


def _checked_key(key: str | None) -> str:
    key = (key or "").strip()
    if not key:
        raise GpufleetError("There is no Lambda API key. Set LAMBDA_API_KEY in the environment, or api_key.")
    if not re.fullmatch(r"[!-~]{1,1000}", key):
        raise GpufleetError(
            "The Lambda API key has a space, a line break or another character that no key has. "
            'Give the key alone, without "Bearer".'
        )
    return key


def _checked_url(url: str) -> str:
    url = url.strip().rstrip("/")
    found = re.fullmatch(r"(https?)://(?:([\w.-]+)|\[([0-9a-f:]+)\])(?::[0-9]{1,5})?(?:/[\w./~-]*)?", url, re.ASCII)
    if not found or (found[1] == "http" and (found[2] or found[3]) not in _LOOPBACK):
        raise GpufleetError(f"api_url must be an https:// URL with no user name or query, such as {DEFAULT_URL}.")
    return url


def _retry_after(header: str | None, default: float) -> float:
    """The header is seconds or a date."""
    if header and re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", header.strip()):
        return float(header)
    date = parsedate_tz(header or "")
    return max(0, mktime_tz(date) - time.time()) if date else default


def _explain(error: HTTPError, attempts: int, wait: float, key: str) -> str:
    sentences = [f"Lambda's API answered HTTP {error.code}" + (f" to {attempts} attempts." if attempts > 1 else ".")]
    try:
        said = json.loads(error.read())["error"]
        text = " ".join([f"{said['code']}: {said['message']}", said.get("suggestion") or ""]).replace(key, "********")
        sentences.append(" ".join(text.split())[:500])
    except (ValueError, LookupError, TypeError, AttributeError, OSError, HTTPException):
        sentences.append("The answer is not one of its errors, so it may be a proxy's.")
    if error.code in _TRANSIENT and wait > _LONGEST_WAIT:
        sentences.append(f"It asks for a pause of {wait:.0f} s. Try again then.")
    if 300 <= error.code < 400:
        sentences.append("The key is not sent on to another address. Check api_url.")
    return " ".join(sentences)
