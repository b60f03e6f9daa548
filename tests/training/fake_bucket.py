"""A stand-in for Cloud Storage's JSON API, in a network namespace that has nothing but loopback.

It keeps the bucket's semantics: flat names, whole-object writes, generations and preconditions. Each object is a file
in one folder, named by its quoted key, so that tests outside the namespace can seed and inspect it.
"""

import contextlib
import datetime
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

_ADDRESS = ("127.0.0.1", 4443)
_URL = "http://{}:{}".format(*_ADDRESS)
# Each client is pointed here and given credentials, so that none looks for a metadata server.
_CLIENTS = {
    # gcsfs, under epath
    "STORAGE_EMULATOR_HOST": _URL,
    "FSSPEC_GS_TOKEN": "anon",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "GCSFS_NO_TELEMETRY": "1",
    # TensorStore, under Orbax and the lock
    "TENSORSTORE_GCS_HTTP_URL": _URL,
    "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
    # ArrayRecord
    "CLOUD_STORAGE_EMULATOR_ENDPOINT": _URL,
    # Orbax asks a gRPC service for the bucket's type. With this file missing it gives up before connecting.
    "GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent/credentials.json",
    "NO_GCE_CHECK": "true",
    # epath must not go through TensorFlow's own client.
    "EPATH_USE_TF": "0",
}


class Bucket:
    """gs://bucket, as tests see it. Keys under `forbidden/` cannot be written."""

    def __init__(self, folder, server):
        self._folder, self._server = folder, server

    def file(self, key):
        return self._folder / quote(key, safe="")

    def keys(self, prefix=""):
        return sorted(key for file in self._folder.iterdir() if (key := unquote(file.name)).startswith(prefix))

    def start(self, *arguments):
        """Runs Python with those arguments inside the namespace."""
        enter = ["nsenter", f"--target={self._server.pid}", "--user", "--net", "--uts", "--preserve-credentials"]
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | _CLIENTS
        command = [*enter, sys.executable, *map(str, arguments)]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, env=env, cwd=self._folder.parent, **output)


@contextlib.contextmanager
def served_bucket(folder):
    """Yields a `Bucket`, or None where this user may not make a network namespace."""
    script = 'ip link set lo up && exec "$@"'
    isolated = ["unshare", "--map-root-user", "--net", "--uts", "sh", "-c", script, "sh"]
    with subprocess.Popen(["env", *isolated, sys.executable, __file__, folder], stdout=subprocess.PIPE) as server:
        try:
            yield Bucket(folder, server) if server.stdout.readline() == b"ready\n" else None
        finally:
            server.kill()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    bucket, lock, uploads = None, threading.Lock(), {}

    def _handle(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.lock:
            code, body, headers = (*self._route(url.path), {})[:3]
        if code >= 400:
            body = {"error": {"code": code, "message": body}}
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), headers | {"Content-Type": "application/json"}
        self.send_response(code)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _handle

    def _route(self, path):
        if path in self.uploads:
            return self._continue_upload(path)
        if not (match := re.fullmatch(r"(?:/upload|/download)?/storage/v1/b/bucket(/o/?)?(.*)", path)):
            return 404, "The specified bucket does not exist."
        objects, key = match.groups()
        if not objects:
            return 200, {"kind": "storage#bucket", "name": "bucket"}
        if not key:
            return self._list() if self.command == "GET" else self._upload()
        key, *target = map(unquote, key.split("/moveTo/o/"))
        file = self.bucket.file(key)
        if not file.exists():
            return 404, f"No such object: bucket/{key}"
        if target:
            file.rename(self.bucket.file(target[0]))
            return 200, self._describe(target[0])
        if failure := self._unmet_condition(key):
            return failure
        if self.command == "DELETE":
            file.unlink()
            return 204, b""
        return self._read(key) if self.query.get("alt") == "media" else (200, self._describe(key))

    def _list(self):
        prefix, delimiter = self.query.get("prefix", ""), self.query.get("delimiter")
        keys = self.bucket.keys(prefix)
        deeper = {key for key in keys if delimiter and delimiter in key[len(prefix) :]}
        folders = sorted({key[: key.index(delimiter, len(prefix)) + 1] for key in deeper})
        items = [self._describe(key) for key in keys if key not in deeper]
        return 200, {"kind": "storage#objects", "items": items, "prefixes": folders}

    def _read(self, key):
        data, generation = self.bucket.file(key).read_bytes(), self._generation(key)
        headers = {"x-goog-generation": generation, "x-goog-metageneration": 1}
        if not (span := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            return 200, data, headers
        first, last = span.groups()
        wanted = range(len(data))[
            slice(int(first), int(last) + 1 if last else None) if first else slice(-int(last), None)
        ]
        if not wanted:
            return 416, "Request range not satisfiable"
        headers["Content-Range"] = f"bytes {wanted[0]}-{wanted[-1]}/{len(data)}"
        return 206, data[wanted.start : wanted.stop], headers

    def _upload(self):
        if self.query["uploadType"] == "media":
            return self._store(self.query["name"], self.body)
        path = f"/uploads/{uuid.uuid4().hex}"
        self.uploads[path] = json.loads(self.body)["name"], bytearray()
        return 200, b"", {"Location": _URL + path}

    def _continue_upload(self, path):
        key, data = self.uploads[path]
        data += self.body
        if self.headers["Content-Range"].endswith("/*"):
            return 308, b"", {"Range": f"bytes=0-{len(data) - 1}"}
        return self._store(key, self.uploads.pop(path)[1])

    def _store(self, key, data):
        if key.startswith("forbidden/"):
            return 403, "Permission denied."
        if failure := self._unmet_condition(key):
            return failure
        self.bucket.file(key).write_bytes(data)
        os.utime(self.bucket.file(key), ns=(time.time_ns(),) * 2)
        return 200, self._describe(key)

    def _unmet_condition(self, key):
        generation = str(self._generation(key))
        if self.query.get("ifGenerationMatch", generation) != generation:
            return 412, "Precondition failed."
        if self.query.get("generation", generation) != generation:
            return 404, f"No such object: bucket/{key}"
        return (304, b"") if self.query.get("ifGenerationNotMatch") == generation else None

    def _generation(self, key):
        return self.bucket.file(key).stat().st_mtime_ns // 1000 if self.bucket.file(key).exists() else 0

    def _describe(self, key):
        stat = self.bucket.file(key).stat()
        when = datetime.datetime.fromtimestamp(stat.st_mtime, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        identity = {"kind": "storage#object", "bucket": "bucket", "name": key, "generation": str(self._generation(key))}
        return identity | {"metageneration": "1", "size": str(stat.st_size), "updated": when, "timeCreated": when}

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


if __name__ == "__main__":
    # Gloo listens on the address of the host's name.
    socket.sethostname("localhost")
    _Handler.bucket = Bucket(Path(sys.argv[1]), None)
    with _Server(_ADDRESS, _Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
