"""A PostgreSQL of this process's own, on loopback, which starts when a test first needs it."""

import atexit
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import psycopg
from exported import program

# The shell outlives even a killed test run: when its input closes, it stops the server.
_SUPERVISOR = '"$@" 2>log & read -r _; kill -QUIT $!; wait; rm -rf "$PWD"'
_SETTINGS = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}


def _programs():
    """Debian keeps them off the path."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default="initdb")
    return Path(program(str(newest))).resolve().parent


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@cache
def _start():
    programs, port, password = _programs(), _free_port(), secrets.token_hex()
    folder = Path(tempfile.mkdtemp(prefix="postgres-"))
    (folder / "password").write_text(password)
    options = {"cwd": folder, "env": {"LC_ALL": "C", "PATH": os.defpath}}
    if os.geteuid() == 0:  # which PostgreSQL refuses
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (folder, folder / "password"):
            shutil.chown(path, nobody.pw_uid)
    setup = ["--username=test", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
    command = [programs / "initdb", "--no-sync", *setup, "data"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
    settings = [f"--{name}={value}" for name, value in (_SETTINGS | {"port": port}).items()]
    command = ["sh", "-c", _SUPERVISOR, "sh", programs / "postgres", "-D", "data", *settings]
    shell = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)
    atexit.register(shell.communicate)
    # The server writes this once it holds the port, so no connection goes to anything else.
    status, deadline = folder / "data" / "postmaster.pid", time.monotonic() + 60
    while not (status.exists() and "ready" in status.read_text()):
        if time.monotonic() > deadline:
            raise RuntimeError(f"PostgreSQL did not start:\n{(folder / 'log').read_text()}")
        time.sleep(0.02)
    return f"hostaddr=127.0.0.1 port={port} user=test password={password} dbname=postgres"


def connect():
    return psycopg.connect(_start(), cursor_factory=psycopg.RawCursor)
