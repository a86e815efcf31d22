from email.utils import formatdate
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils import _lambda_api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._lambda_api import LambdaApi
from support.lambda_cloud import JUPYTER_TOKEN, KEY, error, instance, lambda_cloud

NOW = 1_800_000_000


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(_lambda_api, "time", SimpleNamespace(sleep=taken.append, time=lambda: NOW))
    return taken


def names(cloud, key=KEY, suffix=""):
    return [record["name"] for record in LambdaApi(key, cloud.url + suffix, 5).instances()]


def failure(cloud, **options):
    with pytest.raises(GpufleetError) as caught:
        names(cloud, **options)
    assert KEY not in str(caught.value)
    assert JUPYTER_TOKEN not in str(caught.value)
    return str(caught.value)


def rate_limited(**headers):
    return error(429, "global/rate-limited", "Slow down.", **headers)


def test_pages_are_followed_and_an_instance_on_two_of_them_counts_once(cloud):
    cloud.instances, cloud.page_size = [instance(number) for number in (1, 2, 2, 3, 4)], 2
    assert names(cloud) == ["node-1", "node-2", "node-3", "node-4"]
    assert [request.query for request in cloud.requests] == [{}, {"page_token": "at=2"}, {"page_token": "at=4"}]


def test_pages_that_go_round_in_a_circle_are_an_error(cloud):
    cloud.mishaps = [(200, {"data": [], "page_token": "again"}, {})] * 5
    assert "end of its pages" in failure(cloud)
    assert len(cloud.requests) == 2


@pytest.mark.parametrize(
    ("header", "pause"),
    [("7", 7), ("0", 0), (formatdate(NOW + 12, usegmt=True), 12), (formatdate(NOW - 5), 0), ("soon", 1), ("-3", 1)],
)
def test_a_rate_limit_is_waited_out(cloud, pauses, header, pause):
    cloud.instances, cloud.mishaps = [instance(1)], [rate_limited(**{"Retry-After": header})]
    assert names(cloud) == ["node-1"]
    assert pauses == [pause]


def test_a_lasting_rate_limit_ends_after_growing_pauses(cloud, pauses):
    cloud.mishaps = [rate_limited()] * 9
    assert failure(cloud) == "Lambda's API answered HTTP 429 to 5 attempts. global/rate-limited: Slow down."
    assert pauses == [1, 2, 4, 8]


def test_a_very_long_pause_is_reported_at_once(cloud, pauses):
    cloud.mishaps = [rate_limited(**{"Retry-After": "3600"})]
    assert "a pause of 3600 s" in failure(cloud)
    assert pauses == []


def test_a_passing_gateway_error_is_tried_again(cloud):
    cloud.instances, cloud.mishaps = [instance(1)], [(502, b"<html>Bad gateway</html>", {})]
    assert names(cloud) == ["node-1"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(403, "global/account-inactive", "Verify your email."), "403. global/account-inactive: Verify your"),
        (error(400, "global/invalid-parameters", f"Bad header: Bearer {KEY}"), "Bearer ********"),
        ((500, b"<html>\xff</html>", {}), "HTTP 500. The answer is not one of its errors"),
        ((403, b"", {}), "HTTP 403. The answer is not one of its errors"),
        ((400, {"error": "text"}, {}), "HTTP 400. The answer is not one of its errors"),
        ((200, b"<html>Sign in</html>", {}), "did not answer as Lambda's API does"),
        ((200, [], {}), "did not answer as Lambda's API does"),
        ((200, {"data": [instance(1, region=None)]}, {}), "did not answer as Lambda's API does"),
        ((200, b"{", {"Content-Length": 99}), "Cannot reach Lambda's API"),
    ],
)
def test_a_bad_answer_gives_one_message_with_no_secret(cloud, answer, said):
    cloud.mishaps = [answer]
    assert said in failure(cloud)
    assert len(cloud.requests) == 1


def test_the_key_does_not_follow_a_redirect(cloud):
    with lambda_cloud() as other:
        cloud.mishaps = [(302, b"", {"Location": f"{other.url}/instances"})]
        assert "not sent on to another address" in failure(cloud)
        assert other.requests == []


def test_a_wrong_key_gets_lambdas_reason(cloud):
    assert "global/invalid-api-key" in failure(cloud, key="other")


def test_a_pasted_key_and_url_may_have_trailing_characters(cloud):
    cloud.instances = [instance(1)]
    assert names(cloud, key=f" {KEY}\r\n", suffix="/ ") == ["node-1"]


@pytest.mark.parametrize("key", [None, "", " ", f"Bearer {KEY}", f"{KEY}\n{KEY}", f"\u201c{KEY}\u201d"])
def test_what_cannot_be_a_key_is_not_sent(cloud, key):
    assert "API key" in failure(cloud, key=key)
    assert cloud.requests == []


@pytest.mark.parametrize(
    "url", ["http://lambda.example/api/v1", "lambda.example", "file:///tmp", "https://me:pw@lambda.example", ""]
)
def test_an_unsafe_url_is_refused_before_any_request(url):
    with pytest.raises(GpufleetError, match="api_url must be an https:// URL"):
        LambdaApi(KEY, url, 5)
