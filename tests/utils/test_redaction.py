import pytest

from bench.utils.redaction import redact_secrets, strip_url_credentials


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://ann:s3cr@t/x@host:1/path?token=t0ken", "https://host:1/path"),
        ("postgresql+psycopg2://ann:s3cr%40t@host/db", "postgresql+psycopg2://host/db"),
        ("ann:s3cr@host:1", "host:1"),
        ("http://host:1", "http://host:1"),
        ("sqlite:////home/ann@work/mlflow.db?timeout=9", "sqlite:////home/ann@work/mlflow.db"),
    ],
)
def test_strip_url_credentials_removes_userinfo_and_query(address, expected):
    assert strip_url_credentials(address) == expected


def test_redact_secrets_strips_credentials_from_urls():
    text = "bench run 'tracking_uri=http://ann:s3cret@host/?key=1' question=who@home?"
    assert redact_secrets(text) == "bench run 'tracking_uri=http://host/' question=who@home?"


def test_redact_secrets_masks_credentials_outside_urls():
    text = redact_secrets(
        "password s3cr@t refused, token t0ken", "db://ann:s3cr%40t@host?key=t0ken"
    )
    assert text == "password *** refused, token ***"
