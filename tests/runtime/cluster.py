"""Runs processes of one cluster on the loopback interface."""

import os
import socket
import subprocess
import sys

from tests import conftest


def start_hosts(*arguments):
  """Starts `python ARGUMENTS` twice, with the flags of a cluster of two."""
  with socket.socket() as listener:
    listener.bind(("127.0.0.1", 0))
    port = listener.getsockname()[1]
  flags = (f"--coordinator=127.0.0.1:{port}", "--processes=2")
  return [
    subprocess.Popen(
      [sys.executable, *map(str, arguments), *flags, f"--process={index}"],
      cwd=conftest.ROOT,
      env=os.environ | {"JAX_PLATFORMS": "cpu", "no_proxy": "127.0.0.1"},
      stdout=subprocess.DEVNULL,
      stderr=subprocess.PIPE,
      text=True,
    )
    for index in (0, 1)
  ]


def wait_for_hosts(hosts):
  """Returns each one's standard error and exit code."""
  try:
    return [
      (host.communicate(timeout=600)[1], host.returncode) for host in hosts
    ]
  finally:
    for host in hosts:
      host.kill()
