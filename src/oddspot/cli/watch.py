"""The command that runs a line."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from oddspot.cli import options
from oddspot.cli.history import event_line, record_line
from oddspot.cli.terminal import complain, say
from oddspot.support.words import counted

if TYPE_CHECKING:
    from oddspot.station import Station, Status


def _run_until_told_to_stop(station: "Station") -> "Status":
    earlier = {one: signal.signal(one, lambda *_: station.stop()) for one in (signal.SIGINT, signal.SIGTERM)}
    try:
        return station.run()
    finally:
        for one, handler in earlier.items():
            signal.signal(one, handler)


def watch(
    model: options.Model,
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A folder, a video file, a camera's index or an RTSP address.")
    ],
    history: Annotated[Path, Option(metavar="FILE", help="The SQLite file that gets a record for each part.")],
    mqtt: Annotated[str | None, Option(metavar="mqtt://HOST/TOPIC", help="Publish each record there.")] = None,
    webhook: Annotated[str | None, Option(metavar="URL", help="Post each record there.")] = None,
    station: Annotated[str | None, Option(metavar="NAME", help="For the records. By default, this machine's.")] = None,
    serial_pattern: Annotated[
        str | None, Option(metavar="REGEX", help="Finds the serial in a file's name. By default, its stem.")
    ] = None,
    picture_megabytes: Annotated[float, Option(metavar="N", help="The budget for pictures of rejects.")] = 500,
    frame_step: Annotated[int, Option(metavar="N", help="Of a video or a camera, score every Nth frame.")] = 1,
    only: Annotated[str | None, Option(metavar="GLOB", help="Take only files whose name matches.")] = None,
    patience: Annotated[
        float, Option(metavar="SECONDS", help="How long a file may stay unreadable before it is an error.")
    ] = 10,
    poll: Annotated[bool, Option("--poll", help="Use no file events.")] = False,
    once: Annotated[bool, Option("--once", help="Stop when all that the folder holds is recorded.")] = False,
    move_to: Annotated[Path | None, Option(metavar="DIR", help="Move each recorded file to DIR/VERDICT.")] = None,
    verbose: Annotated[bool, Option("--verbose", help="Print a line for each part, also into a pipe.")] = False,
    backbone: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Score a line's parts as they come, record each, and signal it."""
    from oddspot.station import History, Mqtt, Station, Webhook, source_at

    receivers = [kind(url) for kind, url in ((Mqtt, mqtt), (Webhook, webhook)) if url is not None]
    live = source_at(source, frame_step=frame_step, only=only, patience=patience, poll=poll, once=once, move_to=move_to)
    # A pipe that nobody reads would fill up, and then stop the line.
    shows_parts = verbose or sys.stdout.isatty()
    with History(history, station=station, picture_megabytes=picture_megabytes) as opened:
        status = _run_until_told_to_stop(
            Station(
                model,
                live,
                opened,
                receivers=receivers,
                serial_pattern=serial_pattern,
                backbone=backbone,
                device=device,
                on_record=lambda record: say(record_line(record)) if shows_parts else None,
                on_event=lambda event: complain(event_line(event)),
            )
        )
    for name, count in status.unsent.items():
        if count:
            complain(f"{name} will get {counted(count, 'record')} after the next start.")
    raise Exit(int(live.is_finished and status.parts["error"] > 0))
