"""`oddspot serve`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from oddspot.cli import options
from oddspot.cli.terminal import complain, say
from oddspot.errors import OddspotError, UsageError

if TYPE_CHECKING:
    from oddspot.server.session import ModelSession

SHORTEST_TOKEN = 16


def _sessions(paths: list[Path], settings: dict[str, Any], device: str) -> "dict[str, ModelSession]":
    """Each model under its file's name. The settings are for those that have no file yet."""
    from oddspot.detector import Detector
    from oddspot.runtime import Runtime
    from oddspot.server.session import ModelSession
    from oddspot.support.files import check_output

    named: dict[str, Path | None] = {path.stem: path for path in paths} or {"model": None}
    if len(named) < len(paths):
        raise UsageError("each model is called by its file's name, so no two may have the same")
    chosen = [name for name, value in settings.items() if value and name != "backbone"]
    if chosen and paths and all(path.exists() for path in paths):
        raise UsageError(f"a saved model has its own {' and '.join(chosen)}")
    runtime, weights, sessions = Runtime(device), settings.get("backbone"), {}
    for name, path in named.items():
        if path and path.exists():
            detector = Detector.load(path, backbone=weights, device=runtime)
        else:
            detector = Detector(**settings, device=runtime)
            if path:
                check_output(path, ".oddspot")
                complain(f"{path} does not exist yet. Save will make it.")
        # Any download and conversion happen now, not during the first request.
        sessions[name] = ModelSession(detector.warm_up(), path, weights)
    return sessions


def _rescue(sessions: "dict[str, ModelSession]") -> None:
    for name, session in sessions.items():
        try:
            if path := session.rescue():
                complain(f"The changes to {name} were not saved. The model with them is in {path}")
        except (OddspotError, OSError) as error:
            complain(f"The changes to {name} were not saved, and could not be kept: {error}")


@options.with_settings("preset", "window", "pose", "tolerate", "set", "backbone")
def serve(
    variants: options.Variants,
    models: Annotated[
        list[Path] | None,
        Argument(metavar="[MODEL]...", help="Start from these models, or make them. Save writes to them."),
    ] = None,
    history: Annotated[Path | None, Option(metavar="FILE", help="Record each part that the API scores.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but this machine's own needs a token.")
    ] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="ODDSPOT_TOKEN", metavar="TEXT", help="Or set ODDSPOT_TOKEN.")] = None,
    device: options.Device = "auto",
) -> None:
    """Run the review page and the HTTP API."""
    from oddspot.server.app import create_app
    from oddspot.server.guard import is_loopback
    from oddspot.server.running import Server, listen
    from oddspot.sinks.history import History

    if not is_loopback(host) and len(token or "") < SHORTEST_TOKEN:
        raise UsageError(
            f"other machines can reach {host}, so set ODDSPOT_TOKEN to {SHORTEST_TOKEN} or more characters"
        )
    sessions = _sessions(models or [], options.only_variant(variants), device)
    with History(history) if history else nullcontext() as records:
        listener, address = listen(host, port)
        say(f"Review page: {address}{'?token=YOUR_TOKEN' if token else ''}  (Ctrl-C stops it)")
        Server(create_app(sessions, history=records, token=token), lambda: _rescue(sessions)).run([listener])
