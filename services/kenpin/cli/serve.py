"""`kenpin serve`"""

import fcntl
import os
import pkgutil
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from kenpin.cli.options import Labels, Model
from kenpin.cli.set_up import set_up
from kenpin.cli.wiring import HANDLERS, HTTP_SERVICES, DataDir, process_count
from kenpin.errors import KenpinError
from kenpin.logs import configure_logging
from kenpin.settings import load_settings
from kenpin.store.backend import Backend
from kenpin.store.signals import Queue
from kenpin.tasks.embedded import local_workers
from kenpin.tasks.local_bus import LocalBus
from kenpin.tasks.on_demand import worker_on_demand
from kenpin.vision.memory import HUGE_PAGES

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    data_dir: DataDir = None,
    model: Model = None,
    labels: Labels = None,
    only: Annotated[
        str | None, typer.Option(metavar="SERVICE", help=f"Serve only one of: {', '.join(HTTP_SERVICES)}.")
    ] = None,
) -> None:
    """Run the server. It starts its own workers, unless KENPIN_REDIS_URL leaves the work to `kenpin worker`."""
    if only is not None and only not in HTTP_SERVICES:
        raise typer.BadParameter(f"expected one of: {', '.join(HTTP_SERVICES)}", param_hint="--only")
    settings = load_settings(data_dir=data_dir, model=model, model_labels=labels)
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as running:
        listener = running.enter_context(_bind(host, port))
        url = settings.public_url or _url_of(listener)
        if settings.redis_url:
            from kenpin.tasks.redis_bus import RedisBus

            backend = Backend.open(settings, RedisBus(settings.redis_url.get_secret_value()))
            set_up(backend, url)
        else:
            backend = Backend.open(settings, bus := LocalBus())
            running.enter_context(_sole_use(settings.data_dir))
            set_up(backend, url)
            standing = [entry for entry in HANDLERS.items() if entry[0] != Queue.TRAINING]
            handlers = [entry for entry in standing for _ in range(process_count(entry[0], backend))]
            os.environ.update(HUGE_PAGES | os.environ)
            running.enter_context(local_workers(backend, bus, handlers))
            running.enter_context(worker_on_demand(backend, bus, Queue.TRAINING, HANDLERS[Queue.TRAINING]))
        _serve_http(backend, listener, [only] if only else list(HTTP_SERVICES), url)


def _serve_http(backend: Backend, listener: socket.socket, names: list[str], url: str) -> None:
    # Imported only now, so that the workers load their model meanwhile.
    import uvicorn

    from kenpin.web.app import create_app

    http = create_app(backend, [pkgutil.resolve_name(HTTP_SERVICES[name]) for name in names])
    http.state.served_elsewhere = [target for name, target in HTTP_SERVICES.items() if name not in names]
    options = uvicorn.Config(
        http,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    listener.listen(options.backlog)
    typer.echo(f"Kenpin is at {url}", err=True)
    uvicorn.Server(options).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise KenpinError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from error
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{shown}:{port}"


@contextmanager
def _sole_use(folder: Path) -> Iterator[None]:
    with (folder / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise KenpinError(f"Another Kenpin is serving {folder}. Stop it, or name another --data-dir.") from error
        yield
