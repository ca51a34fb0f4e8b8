"""A cloud in which a POST makes a bucket, in two minutes. A GET lists the buckets."""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BUCKETS = Path(os.environ["PODSIM_RUN_DIR"], "buckets")


class Cloud(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(BUCKETS.read_bytes())

    def do_POST(self) -> None:
        time.sleep(120)
        with BUCKETS.open("a") as buckets:
            buckets.write(f"bucket-{time.strftime('%H:%M', time.gmtime())} ")
        self.do_GET()


BUCKETS.touch()
ThreadingHTTPServer(("localhost", int(sys.argv[1])), Cloud).serve_forever()
