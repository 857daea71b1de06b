"""Greets from the active node only. It is active while a file holds its epoch."""

import os
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# systemd empties this directory whenever the service ends, so it always starts as a standby.
EPOCH = Path(os.environ["RUNTIME_DIRECTORY"], "epoch")


class Hello(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self):
        try:
            status, text = 200, f"Hello from {socket.gethostname()}, epoch {EPOCH.read_text().strip()}"
        except FileNotFoundError:
            status, text = 200 if self.path == "/health" else 503, "Standing by"
        self.send_response(status)
        self.send_header("Content-Length", str(len(text) + 1))
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())

    def log_message(self, *_):
        """Probes come several times a second."""


ThreadingHTTPServer((os.environ.get("HOST", ""), int(os.environ["PORT"])), Hello).serve_forever()
