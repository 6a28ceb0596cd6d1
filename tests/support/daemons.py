"""PostgreSQL and Redis of the tests' own, on free loopback ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing

import psycopg

from tests.support.reference import program


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def _answers(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


class Postgres:
    def __init__(self, durable=False):
        self._initdb, self._server = program("initdb", "postgresql"), program("postgres", "postgresql")
        self._folder, self.port, self._durable = tempfile.mkdtemp(prefix="kenpin-postgres-"), free_port(), durable
        # PostgreSQL refuses to run as root.
        self._as = {"cwd": self._folder, "user": "nobody" if os.geteuid() == 0 else None}

    def __enter__(self):
        if self._as["user"]:
            shutil.chown(self._folder, self._as["user"])
        options = ["--username=kenpin", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([self._initdb, self._folder, *options], check=True, capture_output=True, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-D", self._folder, "-p", str(self.port), "-h", "127.0.0.1", "-k", ""]
        options += [] if self._durable else ["-F"]
        self.process = subprocess.Popen([self._server, *options], stderr=subprocess.DEVNULL, **self._as)
        eventually(lambda: _answers(program("pg_isready", "postgresql"), "-h", "127.0.0.1", "-p", str(self.port)))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def url(self, database):
        return f"postgresql://kenpin@127.0.0.1:{self.port}/{database}"

    def new_database(self, template="template1"):
        """The URL of a new database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class Redis:
    def __init__(self):
        self._server, self.port = program("redis-server", "redis-server"), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([self._server, *options], stdout=subprocess.DEVNULL)
        eventually(lambda: self.command("ping"))
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def command(self, *words):
        return _answers(program("redis-cli", "redis-server"), "-p", str(self.port), *words)
