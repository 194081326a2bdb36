"""--debuginfod, against a server of the test's own on the loopback address."""
import http.server
import socket
import threading

import pytest

from support.assembly import Program
from support.code_cases import names, only_gap, recorded, straight, tool


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.rpartition("/")[2]
        self.server.asked.append(self.path)
        if kind not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.files[kind])))
        self.end_headers()
        self.wfile.write(self.server.files[kind])

    def log_message(self, *args):
        pass


def environment(folder, port):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


@pytest.fixture
def server(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.files = [], {}
        server.env = environment(tmp_path, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run_of_stripped(folder, program):
    tool("strip", "-o", folder / "app", program.path)
    return recorded(folder, Program.load(folder / "app"))


def test_a_debug_file_is_fetched_only_when_asked_and_only_once(cstrace, tmp_path, server):
    program = straight("hidden", 2)
    path = run_of_stripped(tmp_path, program)
    server.files["debuginfo"] = program.path.read_bytes()
    assert names(cstrace.items(path, env=server.env)) == [None]
    assert not server.asked
    for _ in range(2):
        assert names(cstrace.items(path, "--debuginfod", env=server.env)) == ["hidden"]
    assert server.asked == [f"/buildid/{program.build_id.hex()}/debuginfo"]


def test_a_missing_binary_is_fetched(cstrace, tmp_path, server):
    program = straight("remote", 2)
    path = recorded(tmp_path, program, path="/no/such/file")
    server.files["executable"] = program.path.read_bytes()
    assert only_gap(cstrace, path)["reason"] == "no-image"
    assert names(cstrace.items(path, "--debuginfod", env=server.env)) == ["remote"]


@pytest.mark.parametrize("answer", ["none", "another build", "a web page"])
def test_only_the_right_file_is_used(cstrace, tmp_path, server, answer):
    path = run_of_stripped(tmp_path, straight("hidden", 2))
    if answer != "none":
        server.files["debuginfo"] = (b"<html>" if answer == "a web page"
                                     else straight("wrong", 3).path.read_bytes())
    assert names(cstrace.items(path, "--debuginfod", env=server.env)) == [None]
    assert server.asked


def test_a_server_that_is_down_gives_a_note(cstrace, tmp_path):
    path = run_of_stripped(tmp_path, straight("hidden", 2))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cstrace.run("report", path, "--debuginfod",
                           env=environment(tmp_path, deaf.getsockname()[1]))
    assert "debuginfod failed" in done.stderr and "Connection refused" in done.stderr


def test_without_a_server_it_says_what_to_set(cstrace, tmp_path):
    done = cstrace.run("report", recorded(tmp_path, straight("f", 2)), "--debuginfod",
                       env={"DEBUGINFOD_URLS": " "}, status=1)
    assert "set DEBUGINFOD_URLS" in done.stderr
