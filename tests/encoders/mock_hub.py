"""A Hugging Face hub on loopback."""

import contextlib
import hashlib
import http.server

from huggingface_hub import constants

from tests.storage.servers import start_server

NAME, FIRST_COMMIT, SECOND_COMMIT = "owner/tiny", "a" * 40, "b" * 40


class Hub(http.server.BaseHTTPRequestHandler):
  """Serves `server.commits`, of which the last is main."""

  def log_message(self, *args):
    self.server.paths.append(self.path)

  def send_reply(self, status, headers, body=b""):
    self.send_response(status)
    for name, value in ({"Content-Length": len(body)} | headers).items():
      self.send_header(name, value)
    self.end_headers()
    if self.command == "GET":
      self.wfile.write(body)

  def do_GET(self):
    repository, _, location = self.path[1:].partition("/resolve/")
    revision, _, file = location.partition("/")
    commit = [*self.server.commits][-1] if revision == "main" else revision
    if repository == "owner/renamed":
      return self.send_reply(307, {"Location": f"/{NAME}/resolve/{location}"})
    if repository == "owner/gated":
      return self.send_reply(401, {"X-Error-Code": "GatedRepo"})
    if repository == "owner/unavailable":
      return self.send_reply(503, {})
    if repository != NAME:
      return self.send_reply(404, {"X-Error-Code": "RepoNotFound"})
    if commit not in self.server.commits:
      return self.send_reply(404, {"X-Error-Code": "RevisionNotFound"})
    headers = {"X-Repo-Commit": commit}
    if (body := self.server.commits[commit].get(file)) is None:
      return self.send_reply(404, headers | {"X-Error-Code": "EntryNotFound"})
    algorithm = "sha256" if file.endswith(".safetensors") else "sha1"
    headers["ETag"] = hashlib.new(algorithm, body).hexdigest()
    is_truncated = file == self.server.truncated_file and self.command == "GET"
    self.send_reply(200, headers, body[:-99] if is_truncated else body)

  do_HEAD = do_GET


@contextlib.contextmanager
def start_hub(directory, cache_directory, monkeypatch):
  """Serves the files of `directory` as `NAME`, and points the client at that."""
  with start_server(Hub, monkeypatch) as server:
    server.files = {p.name: p.read_bytes() for p in directory.iterdir()}
    server.commits = {FIRST_COMMIT: server.files}
    server.paths, server.truncated_file = [], None
    settings = {
      "ENDPOINT": server.url,
      "HUGGINGFACE_CO_URL_TEMPLATE": (
        server.url + "/{repo_id}/resolve/{revision}/{filename}"
      ),
      "HF_HUB_CACHE": str(cache_directory),
      "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
      "HF_HUB_DISABLE_TELEMETRY": True,
      # A value over 24 days in the environment overflows the client's `poll`.
      "HF_HUB_ETAG_TIMEOUT": constants.DEFAULT_ETAG_TIMEOUT,
      "HF_HUB_OFFLINE": False,
    }
    for name, value in settings.items():
      monkeypatch.setattr(constants, name, value)
    yield server
