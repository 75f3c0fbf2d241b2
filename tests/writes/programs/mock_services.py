"""Runs a command beside one server on loopback that stands for every hub, tracker and bucket.

mock_services.py COMMAND... prints each request, and exits as the command does. With STOP_AT_WRITE
set, it ends the command at the first request that writes."""

import http.server
import os
import signal
import subprocess
import sys
import threading

URL = "http://127.0.0.1:8000"
FILES = {"/bucket/data.txt": b"remote", "/org/base/resolve/main/config.json": b"{}"}
LISTING = (
    "<ListBucketResult><Contents><Key>data.txt</Key><Size>6</Size></Contents></ListBucketResult>"
)
# Requests that are not GET, and change nothing.
READING = ("/paths-info/", "/validate-yaml")
SETTINGS = {
    **dict.fromkeys(["HF_ENDPOINT", "AWS_ENDPOINT_URL", "MLFLOW_TRACKING_URI", "MOCK_URL"], URL),
    **dict.fromkeys(["WANDB_BASE_URL", "SWANLAB_API_HOST", "SWANLAB_WEB_HOST"], URL),
    **dict.fromkeys([f"CLEARML_{part}_HOST" for part in ("API", "WEB", "FILES")], URL),
    **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "COMET_API_KEY"], "mock"),
    **dict.fromkeys(["CLEARML_API_ACCESS_KEY", "CLEARML_API_SECRET_KEY", "HF_TOKEN"], "mock"),
    **dict.fromkeys(["WANDB_API_KEY", "SWANLAB_API_KEY"], "0" * 40),
    **dict.fromkeys(["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET", "DO_NOT_TRACK"], "1"),
    **dict.fromkeys(["WANDB_ERROR_REPORTING", "COMET_ERROR_TRACKING_ENABLE"], "false"),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "COMET_URL_OVERRIDE": f"{URL}/clientlib/",
    "WANDB_MODE": "online",
    "MLFLOW_RUN_ID": "0" * 32,
}


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        path, _, query = self.path.partition("?")
        self.rfile.read(int(self.headers.get("Content-Length") or 0))
        writes = self.command not in ("GET", "HEAD") and not any(part in path for part in READING)
        print("WRITE" if writes else "READ", self.command, path, flush=True)
        if "STOP_AT_WRITE" in os.environ and (writes or os.environ["STOP_AT_WRITE"] == "any"):
            os.killpg(command.pid, signal.SIGKILL)
        body = FILES.get(path)
        if path == "/api/whoami-v2":
            body = b'{"name": "me"}'
        if "list-type" in query:
            is_top = "prefix=&" in query + "&" or "prefix" not in query
            body = LISTING.encode() if is_top else b"<ListBucketResult></ListBucketResult>"
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "1" * 40)
        if not body and path.startswith("/api/"):
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_PATCH = answer

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
command = subprocess.Popen(sys.argv[1:], env={**os.environ, **SETTINGS}, start_new_session=True)
sys.exit(command.wait())
