"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import subprocess
from contextlib import suppress

from kenpin.settings import Settings
from kenpin.store.bucket import Bucket
from tests.support.daemons import eventually, free_port
from tests.support.reference import conda_program

_KEYS = {"accessKey": "kenpin", "secretKey": "a-secret-for-tests"}


class S3:
    """`settings` are those of a Kenpin that uses it. The administrator's first write makes the bucket."""

    def __init__(self, folder):
        self._weed, self._folder, self._port = conda_program("weed", "seaweedfs"), folder, free_port()
        self.settings = {
            "s3_bucket": "photos/site-a",
            "s3_endpoint": f"http://127.0.0.1:{self._port}",
            "s3_access_key": _KEYS["accessKey"],
            "s3_secret_key": _KEYS["secretKey"],
        }

    def __enter__(self):
        identities = self._folder / "identities.json"
        identities.write_text(json.dumps({"identities": [{"name": "a", "credentials": [_KEYS], "actions": ["Admin"]}]}))
        options = {"dir": self._folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        options |= {"master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 30, "volume.minFreeSpace": 0}
        options |= {
            f"{part}.{port}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for port in ("port", "port.grpc")
        }
        options |= {"s3": "true", "s3.port": self._port, "s3.port.iceberg": 0, "s3.config": identities}
        options |= {"s3.localSocket": self._folder / "s3", "filer.localSocket": self._folder / "filer"}
        command = [self._weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self._folder / "weed.log").open("wb") as log:
            self.process = subprocess.Popen(command, cwd=self._folder, env={}, stdout=log, stderr=log)
        try:
            eventually(self._takes_files, 90)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def bucket(self, folder, **changes):
        return Bucket(folder, Settings(**self.settings | changes))

    def _takes_files(self):
        assert self.process.poll() is None, (self._folder / "weed.log").read_text()
        with suppress(OSError):
            self.bucket(self._folder).check()
            return True
