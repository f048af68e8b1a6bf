import socket
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddspot.cli import options
from oddspot.cli.terminal import say
from oddspot.errors import UsageError

SHORTEST_TOKEN = 16


@options.with_settings("preset", "window", "backbone")
def serve(
    variants: options.Variants,
    model: Annotated[Path | None, Argument(metavar="[MODEL]", help="Start from this model. Save writes to it.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but this machine's own needs a token.")
    ] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="ODDSPOT_TOKEN", metavar="TEXT", help="Or set ODDSPOT_TOKEN.")] = None,
    device: options.Device = "auto",
) -> None:
    """Run the review page and the HTTP API."""
    import uvicorn

    from oddspot.detector import Detector
    from oddspot.server.app import create_app
    from oddspot.server.guard import is_loopback

    if not is_loopback(host) and len(token or "") < SHORTEST_TOKEN:
        raise UsageError(
            f"other machines can reach {host}, so set ODDSPOT_TOKEN to {SHORTEST_TOKEN} or more characters"
        )
    settings = options.only_variant(variants)
    if model and settings.keys() & {"preset", "window"}:
        raise UsageError("a saved model has its own preset and window")
    if model:
        detector = Detector.load(model, backbone=settings.get("backbone"), device=device)
    else:
        detector = Detector(**settings, device=device)
    # Any download and conversion happen now, not during the first request.
    detector.warm_up()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # Accepted sockets inherit this. Without it each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    say(f"Review page: {address}{'?token=YOUR_TOKEN' if token else ''}  (Ctrl-C stops it)")
    # The access log is off, as it would hold the token.
    config = uvicorn.Config(create_app(detector, model, token), log_level="warning", access_log=False, ws="none")
    uvicorn.Server(config).run([listener])
