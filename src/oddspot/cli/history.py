"""The command that reads a station's history."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oddspot.cli.terminal import say
from oddspot.errors import UsageError
from oddspot.support.words import counted

if TYPE_CHECKING:
    from oddspot.sinks.history import Event, Hour, Record

HOURS_SHOWN = 24


def record_line(record: "Record") -> str:
    """One part, for a person."""
    score = "" if record.score is None else f"{record.score:.3f}"
    words = [record.serial or record.path, record.error or record.reason]
    for one in record.overrulings:
        by, why = f" by {one.who}" if one.who else "", f" ({one.why})" if one.why else ""
        words.append(f"overruled as {one.verdict} at {one.time.isoformat(timespec='seconds')}{by}{why}")
    said = "  ".join(filter(None, words))
    return f"{record.id:>7}  {record.time.isoformat(timespec='seconds')}  {record.verdict:<9} {score:>7}  {said}"


def event_line(event: "Event") -> str:
    """One event, for a person."""
    return f"{event.time.isoformat(timespec='seconds')}  {event.kind}: {event.message}"


def _show_yield(hours: "list[Hour]", *, all_of_them: bool) -> None:
    shown = hours if all_of_them else hours[-HOURS_SHOWN:]
    say(f"{'Hour':<22} {'parts':>8} {'anomalous':>9} {'errors':>7} {'yield':>7}")
    for hour in shown:
        start = hour.start.isoformat(timespec="minutes")
        say(f"{start:<22} {hour.parts:>8,} {hour.anomalous:>9,} {hour.error:>7,} {hour.yield_:>7.2%}")
    if len(shown) < len(hours):
        say(f"--since shows the {counted(len(hours) - len(shown), 'earlier hour')}.")
    parts, normal, errors = (sum(getattr(hour, name) for hour in hours) for name in ("parts", "normal", "error"))
    counts = f"{parts - normal - errors:,} anomalous, {normal:,} normal, {errors:,} could not be scored"
    say(f"{counted(parts, 'part')}: {counts}. Yield {normal / parts:.2%}.")


def history(
    file: Annotated[Path, Argument(metavar="FILE")],
    since: Annotated[str | None, Option(metavar="TIME", help="Such as 2027-01-31, 2027-01-31T06:00 or 8h.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Only records before this.")] = None,
    serial: Annotated[str | None, Option(metavar="TEXT", help="Only this serial.")] = None,
    verdict: Annotated[str | None, Option(metavar="NAME", help="normal, anomalous or error, as overruled.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model's records.")] = None,
    last: Annotated[int, Option(min=0, metavar="N", help="How many records or events to list.")] = 20,
    csv: Annotated[Path | None, Option(metavar="OUT", help="Write every chosen record to this file.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the records and the yield as JSON.")] = False,
    events: Annotated[bool, Option("--events", help="List starts, stops, faults, drift and models.")] = False,
    picture: Annotated[
        tuple[int, Path] | None, Option(metavar="ID OUT.jpg", help="Write the picture of this reject.")
    ] = None,
    overrule: Annotated[
        tuple[int, str] | None, Option(metavar="ID VERDICT", help="Give a record another final verdict.")
    ] = None,
    who: Annotated[str | None, Option(metavar="NAME", help="Who overrules.")] = None,
    why: Annotated[str | None, Option(metavar="TEXT", help="The reason for overruling.")] = None,
) -> None:
    """Show a history's last parts and its yield by hour."""
    from oddspot.sinks.history import Filter, History

    if sum(map(bool, (csv, as_json, events, picture, overrule))) > 1:
        raise UsageError("choose one of --csv, --json, --events, --picture and --overrule")
    where = Filter(since=since, until=until, serial=serial, verdict=verdict, model=model)
    with History(file, create=False) as opened:
        if overrule:
            say(record_line(opened.overrule(*overrule, who=who, why=why)))
        elif picture:
            opened.write_picture(*picture)
            say(f"Picture: {picture[1]}")
        elif csv:
            say(f"{counted(opened.write_csv(csv, where), 'record')}: {csv}")
        elif events:
            for event in reversed(opened.events(last, where)):
                say(event_line(event))
        else:
            records, hours = opened.last(last, where)[::-1], opened.yield_by_hour(where)
            if as_json:
                say(json.dumps({"records": [r.to_dict() for r in records], "hours": [h.to_dict() for h in hours]}))
            elif hours:
                for record in records:
                    say(record_line(record))
                _show_yield(hours, all_of_them=since is not None)
            else:
                say("No records.")
