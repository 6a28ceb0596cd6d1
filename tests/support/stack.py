"""docker-compose.yml without containers: its own commands, environment and proxy, as processes on loopback."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.command import KENPIN, environment
from tests.support.daemons import eventually, free_port
from tests.support.reference import REPOSITORY, conda_program, program

SERVICES = ("gateway", "review", "inference", "metrics", "delivery", "proxy")


def checkout(folder, **settings):
    """The deployment's files, with the secrets of `make up` and these lines in .env."""
    shutil.copytree(REPOSITORY / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("models"))
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    subprocess.run(["sh", "deploy/secrets.sh"], cwd=folder, check=True)
    return folder


def compose_config(folder, *options):
    """The services as Compose reads them. It needs no engine, and is told of none that exists."""
    command = [conda_program("docker-compose", "docker-compose"), *options, "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/no-engine"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return json.loads(done.stdout)["services"]


class Processes:
    """Named commands, each in a process group of its own, with a log each."""

    def __init__(self, folder):
        self.folder, self.processes, self._commands = folder, {}, {}

    def define(self, name, command, env):
        self._commands[name] = [KENPIN if word == "kenpin" else str(word) for word in command], environment(**env)

    def start(self, name):
        command, env = self._commands[name]
        with self.log(name).open("ab") as log:
            self.processes[name] = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        return self.processes[name]

    def run_beside(self, name, *command):
        """As `docker compose exec` does."""
        words = [KENPIN if word == "kenpin" else word for word in command]
        return subprocess.run(words, env=self._commands[name][1], capture_output=True, text=True)

    def kill(self, name):
        process = self.processes[name]
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        del self.processes[name]

    def log(self, name):
        return self.folder / f"{name}.log"

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, **{"timeout": 30} | options)

    def __enter__(self):
        self.api = self.client()
        try:
            self._start_all()
            eventually(self._is_up, 180)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.api.close()
        for name in list(self.processes):
            self.kill(name)

    def _is_up(self):
        for name, process in self.processes.items():
            assert process.poll() is None, self.log(name).read_text()
        with suppress(httpx.TransportError):
            ready = self.api.get("/readyz")
            workers = ready.json()["workers"] if ready.is_success else {}
            both = workers.get("delivery") == workers.get("metrics") == "up"
            return both and self.api.get("/v1/reviews/held").is_success


class Embedded(Processes):
    def __init__(self, folder, model, **settings):
        super().__init__(folder)
        self.key, port = "an-admin-key-for-tests", free_port()
        self.url, self.data_dir = f"http://127.0.0.1:{port}", settings.setdefault("data_dir", folder / "data")
        self.database_url = f"sqlite:///{self.data_dir}/kenpin.db"
        self.define(
            "serve", ["kenpin", "serve", "--port", port], _variables(model=model, admin_key=self.key, **settings)
        )

    def _start_all(self):
        self.start("serve")


class Stack(Processes):
    """Only addresses and paths differ from the containers'. PostgreSQL is the caller's."""

    def __init__(self, folder, model, database_url, *, proxy=None, **settings):
        super().__init__(folder)
        self.ports = {name: free_port() for name in ("gateway", "review", "proxy", "redis")}
        self.url, self.database_url = f"http://127.0.0.1:{self.ports['proxy']}", database_url
        self.data_dir = settings.setdefault("data_dir", folder / "data")
        lines = _variables(model=model, **settings) | {"PROXY_PORT": self.ports["proxy"]}
        self.services = compose_config(checkout(folder, **lines))
        self.key = self.services["gateway"]["environment"]["KENPIN_ADMIN_KEY"]
        for name in ("migrate", "redis", *SERVICES):
            service = self.services[name]
            command = [self.on_loopback(name, word) for word in service.get("entrypoint") or service["command"]]
            env = {key: self.on_loopback(name, value) for key, value in service["environment"].items()}
            if name == "redis":
                command = [program("redis-server", "redis-server"), *command[1:]]
                command += ["--bind", "127.0.0.1", "--port", self.ports["redis"]]
            elif name == "proxy":
                path = f"{Path(program('nginx', 'nginx-light')).parent}:{os.environ['PATH']}"
                env |= {"TMPDIR": folder, "PATH": path} | (proxy or {})
            else:
                env["KENPIN_DATABASE_URL"] = database_url
            self.define(name, command, env)

    def on_loopback(self, service, text):
        if text == "8000":
            return str(self.ports[service])
        for there, here in {
            "0.0.0.0:8080": f"127.0.0.1:{self.ports['proxy']}",
            "0.0.0.0": "127.0.0.1",
            "gateway:8000": f"127.0.0.1:{self.ports['gateway']}",
            "review:8000": f"127.0.0.1:{self.ports['review']}",
            "redis:6379": f"127.0.0.1:{self.ports['redis']}",
            "/etc/kenpin": f"{self.folder}/deploy/proxy",
            "/tmp/heartbeat": f"{self.folder}/{service}.heartbeat",
        }.items():
            text = text.replace(there, here)
        return text

    def redis_command(self, *words):
        client = program("redis-cli", "redis-server")
        return self.run_beside("redis", client, "-e", "-p", str(self.ports["redis"]), *words).returncode == 0

    def _start_all(self):
        self.start("redis")
        assert self.start("migrate").wait() == 0, self.log("migrate").read_text()
        del self.processes["migrate"]
        for name in SERVICES:
            self.start(name)


def _variables(**settings):
    return {f"KENPIN_{name.upper()}": value for name, value in settings.items()}
