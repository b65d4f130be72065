import http.client
from urllib.parse import urlsplit

import pytest
from annotations.sheets import squares
from helpers import cli

from olives.editor import serving


@pytest.fixture
def port():
    squares(frames=1)
    with serving("d", port=0) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        yield urlsplit(address).port


def status(port, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    return connection.getresponse().status


def test_only_its_own_page_is_answered(port):
    assert status(port, "/api/project", Host=f"localhost:{port}", Origin=f"http://localhost:{port}") == 200
    for headers in (
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        assert status(port, "/api/project", **headers) == 403


def test_no_path_leads_out_of_the_dataset(port):
    assert status(port, "/api/picture?sequence=a&start=0&view=dark&frame=0") == 200
    for path in ("/../app.py", "/..%2Fapp.py", "/api/picture?sequence=../normal/a&start=0&view=dark&frame=0"):
        assert status(port, path) in (400, 404)
    assert status(port, "/api/picture?sequence=a&start=0&view=dark&frame=-1") == 400


def test_a_tab_of_another_dataset_is_refused(port):
    assert status(port, "/api/mask?sequence=a&start=0&frame=0") == 200
    assert status(port, "/api/mask?sequence=a&start=0&frame=0&project=other") == 400


def test_a_port_that_is_taken_gets_one_message(port):
    squares("e", 1)
    result = cli("annotate", "e", "--port", port, "--no-browser")
    assert result.returncode == 2 and f"port {port} cannot be used" in result.stderr
