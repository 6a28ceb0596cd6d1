"""A kind of run that does as its parameters say."""

import os
import signal
import subprocess
import sys
import tempfile

from kenpin.errors import KenpinError


def run(work):
    match work.run.parameters["do"]:
        case "refuse":
            raise KenpinError("The photos are \0 missing.")
        case "slip":
            raise ValueError("a secret")
        case "crash" if work.run.attempts <= work.run.parameters["times"]:
            os.kill(os.getpid(), signal.SIGKILL)
        case "linger":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
            work.progress(tempfile.gettempdir(), os.getpid(), child.pid)
            child.wait()
    work.save("notes.txt", b"<script>")
    return {"niceness": os.nice(0)}
