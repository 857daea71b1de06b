"""Answers 200 while the client that nat.sh made can connect to any HOST/PORT given as an argument."""
import subprocess, sys, threading, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRESH_SECONDS = 3
forwarded_at = float("-inf")


def keep_trying(target):
    global forwarded_at
    connect = ["ip", "netns", "exec", "client", "timeout", "1", "bash", "-c", ': </dev/tcp/$0', target]
    while True:
        if subprocess.run(connect, stderr=subprocess.DEVNULL).returncode == 0:
            forwarded_at = time.monotonic()
        time.sleep(1)


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200 if time.monotonic() - forwarded_at < FRESH_SECONDS else 503)
        self.end_headers()


for target in sys.argv[1:]:
    threading.Thread(target=keep_trying, args=[target], daemon=True).start()
ThreadingHTTPServer(("", 8080), Health).serve_forever()
