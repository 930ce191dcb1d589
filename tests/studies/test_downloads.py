"""Public files, against a server on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evenhand import InputError
from evenhand.examples.public import PublicFile, Unavailable

CONTENT = b"the published bytes"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.delenv("EVENHAND_DATA", raising=False)
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "data"


@pytest.fixture
def served():
    """The address of a server that gives the right bytes at /good, and the paths that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(CONTENT if self.path == "/good" else b"a login page")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.fixture
def unreachable():
    with socket.socket() as bound:  # Bound and not listening, so a connection is refused.
        bound.bind(("127.0.0.1", 0))
        yield PublicFile("set.zip", f"http://127.0.0.1:{bound.getsockname()[1]}/good", SHA256)


def test_a_file_is_downloaded_once_and_again_only_if_damaged(served, downloads):
    file = PublicFile("set.zip", f"{served[0]}/good", SHA256)
    assert file.content() == file.content() == CONTENT
    assert len(served[1]) == 1
    (downloads / "set.zip").write_bytes(CONTENT[:5])
    assert file.content() == CONTENT
    assert len(served[1]) == 2


def test_a_download_with_the_wrong_checksum_is_not_kept(served, downloads):
    with pytest.raises(Unavailable, match="wrong SHA-256"):
        PublicFile("set.zip", f"{served[0]}/bad", SHA256).content()
    assert not list(downloads.iterdir())


def test_with_no_network_the_message_names_the_file_and_its_place(unreachable, downloads):
    with pytest.raises(Unavailable) as error:
        unreachable.content()
    assert all(part in str(error.value) for part in ("set.zip", unreachable.url, str(downloads)))


def test_an_upload_stands_in_for_the_download_only_if_it_is_the_published_file(unreachable):
    with pytest.raises(InputError, match="is not the published"):
        unreachable.keep(b"something else")
    unreachable.keep(CONTENT)
    assert unreachable.content() == CONTENT


def test_the_users_own_copy_is_checked_and_never_replaced(unreachable, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_DATA", str(tmp_path))
    (tmp_path / "set.zip").write_bytes(CONTENT)
    assert unreachable.content() == CONTENT
    (tmp_path / "set.zip").write_bytes(b"changed")
    with pytest.raises(InputError, match="is not the published"):
        unreachable.content()
    assert (tmp_path / "set.zip").read_bytes() == b"changed"
