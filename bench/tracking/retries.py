"""Retry HTTP requests on status 429 and 503, but not on connection errors or timeouts.

MLflow has one retry count for rate limits, refused connections and timeouts alike, and no public
way to separate them. With that count at 0, a server that is down fails at once.
"""

from functools import cache
from http import HTTPStatus

from mlflow.utils import request_utils
from requests import Session
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

_MAX_RETRIES = 7
_BACKOFF_FACTOR_S = 0.5  # the delays add up to 63 s, which outlasts a per-minute quota
_MAX_RETRY_AFTER_S = 60


@cache
def enable_rate_limit_retries() -> None:
    """Make MLflow's HTTP sessions that have no retries repeat a request on status 429 or 503."""
    get_session = request_utils._get_request_session

    def get_retrying_session(max_retries: int, *args: object, **kwargs: object) -> Session:
        session = get_session(max_retries, *args, **kwargs)
        for adapter in session.adapters.values() if max_retries == 0 else ():
            assert isinstance(adapter, HTTPAdapter)
            adapter.max_retries = _allow_rate_limit_retries(adapter.max_retries)
        return session

    request_utils._get_request_session = get_retrying_session


def _allow_rate_limit_retries(retry: Retry) -> Retry:
    return retry.new(
        total=_MAX_RETRIES,
        status=_MAX_RETRIES,
        other=0,
        status_forcelist=(HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE),
        backoff_factor=_BACKOFF_FACTOR_S,
        retry_after_max=_MAX_RETRY_AFTER_S,
    )
