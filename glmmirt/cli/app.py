"""`glmmirt app`: the pages, served to this computer alone."""

from __future__ import annotations

import argparse

from glmmirt.cli.shell import say
from glmmirt.extras import need

ABOUT = "fit and explore models in the browser"
EXAMPLES = ["glmmirt app", "glmmirt app --port 8000 --no-browser"]


def declare(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--port", type=int, default=0, metavar="N", help="by default a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> None:
    """Serve until interrupted."""
    for module in ("shiny", "matplotlib"):
        need(module, "app")
    import webbrowser
    from threading import Thread

    from glmmirt.app.serving import listen, serve

    with listen(arguments.port) as socket:
        address = "http://{}:{}/".format(*socket.getsockname())
        say(f"The app is at {address}  (Ctrl-C stops it)")
        if not arguments.no_browser:  # a browser in the terminal would not return
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        serve(socket)
