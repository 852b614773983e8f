"""HTTP servers on loopback, for tests of downloads."""

import contextlib
import http.server
import threading


class FileHandler(http.server.BaseHTTPRequestHandler):
  """Serves `server.files`, each with its fault in `server.faults`."""

  def log_message(self, *args):
    self.server.request_count += 1

  def do_GET(self):
    name = self.path.removeprefix("/")
    body, fault = self.server.files[name], self.server.faults.get(name)
    if fault == "error":
      return self.send_error(500)
    if fault == "page":
      body = b"<html><p>Sign in<br></html>"
    self.send_response(200)
    self.send_header("Content-Length", str(len(body)))
    self.end_headers()
    self.wfile.write(body[:-5] if fault == "truncated" else body)


@contextlib.contextmanager
def start_server(handler, monkeypatch):
  monkeypatch.setenv("no_proxy", "127.0.0.1")
  with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
    server.url, server.request_count = (
      f"http://127.0.0.1:{server.server_port}",
      0,
    )
    server.files, server.faults = {}, {}
    threading.Thread(
      target=server.serve_forever, args=(0.01,), daemon=True
    ).start()
    yield server
    server.shutdown()
