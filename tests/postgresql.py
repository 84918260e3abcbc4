"""A throwaway PostgreSQL server on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.live import free_port

PG_CTL = shutil.which("pg_ctl") or max(
    Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
)


class Server:
    def __init__(self, folder):
        self.folder, self._port = Path(folder), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._control("initdb", "-o", "-U tester -A trust -E UTF8 --locale=C.UTF-8 --no-sync")

    def _control(self, *arguments):
        command = [PG_CTL, "-s", "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self._control("start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._control("stop", "-m", "immediate")

    def new_database(self):
        address, name = f"postgresql://tester@127.0.0.1:{self._port}", f"d{secrets.token_hex(6)}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{address}/{name}"


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
