"""`olives annotate`: the editor in the browser."""

import socket
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import uvicorn

from olives.annotations.desk import Desk
from olives.annotations.project import CATEGORIES, open_footage
from olives.core.errors import OlivesError
from olives.editor.app import create_app
from olives.media import StrPath

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8741


@contextmanager
def serving(
    dataset: StrPath,
    *,
    port: int | None = None,
    user: str | None = None,
    categories: Sequence[str] = CATEGORIES,
    refine: float | None = None,
    seed: int | None = None,
    method: StrPath | None = None,
    device: str | None = None,
    **layout: Any,
) -> Iterator[str]:
    """Serve the editor while the block runs, and give its address. The arguments are those of `annotate`."""
    found = open_footage(dataset, **layout)
    with _listening(port) as listener, Desk(found, user=user, method=method, device=device) as desk:
        app = create_app(desk, categories, desk.queue(refine, seed))
        config = uvicorn.Config(app, log_level="error", ws="none", lifespan="off")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def annotate(dataset: StrPath, *, browser: bool = True, **options: Any) -> None:
    """Open a dataset, a clip or a tree of clips in the browser, until the process is interrupted.

    Args:
        browser: False only prints the address.
        port: on the loopback interface. By default 8741, or any that is free.
        user: whose work this is; by default, the login name. The page can change it.
        categories: those that a new object is offered; by default, the paper's ten.
        refine, seed: the share of the training clips that is queued for refinement, and which. Both are remembered.
        method, device: the tracker that helps, and where it runs.
        low, normal, masks: the folders of a layout that is not recognised. For a clip, `normal` is its bright twin.
        work: for a clip, the folder of its masks and records; by default NAME-annotations, beside it.
    """
    with serving(dataset, **options) as address:
        print(address, flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        try:
            while True:
                threading.Event().wait(1)
        except KeyboardInterrupt:
            return


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        raise OlivesError(f"port {port} cannot be used ({error}); choose another with --port") from error
