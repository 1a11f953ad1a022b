"""A web server on loopback that stands in for the places that software is downloaded from."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(ThreadingHTTPServer):
    """Serves `files` by path. Each of `mishaps`, a status or "cut off", spoils one request, in order."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.mishaps, self.requests = {}, [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def offer(self, path, folder):
        """Serve `folder` as a tar archive. Gives its URL and its checksum."""
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:xz" if path.endswith("xz") else "w:gz") as archive:
            archive.add(folder, arcname="release-1.0")
        self.files[path] = content.getvalue()
        return self.url + path, hashlib.sha256(self.files[path]).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        mirror.requests.append(self.path)
        mishap = mirror.mishaps.pop(0) if mirror.mishaps else None
        if isinstance(mishap, int) or self.path not in mirror.files:
            self.send_error(mishap or 404)
            return
        content = mirror.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if mishap else content)

    def log_message(self, *_):
        pass
