"""A stand-in for the Hugging Face hub's data sets, on this machine. The real client talks to it."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

REPO = "owner/notes"


class Hub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.main, self.sent, self.refuses_files = {}, None, 0, False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def commit(self, files):
        """Put these files, by name, on the main branch."""
        self.main = hashlib.sha1(repr((self.url, files)).encode()).hexdigest()
        self.commits[self.main] = files
        return self.main


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        found = re.fullmatch(rf"(?:/api)?/datasets/{REPO}/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        commit = found and (self.server.main if found[2] == "main" else found[2])
        if commit not in self.server.commits or (found[1] == "resolve" and self.server.refuses_files):
            return self._send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        files = self.server.commits[commit]
        if found[1] == "revision":
            return self._send(200, json.dumps({"id": REPO, "sha": commit}).encode())
        if found[1] == "tree":
            listed = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
                if name.startswith(found[3])
            ]
            return self._send(200, json.dumps(listed).encode())
        first, last = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups()
        return self._send(206, files[found[3]][int(first) : int(last) + 1])

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in (dict(headers) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.server.sent += len(body)

    def log_message(self, *arguments):
        pass
