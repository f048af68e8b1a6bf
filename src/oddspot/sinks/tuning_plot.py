"""A tuning as a picture: bad parts passed against good parts rejected."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from oddspot.calibration.tuning import Tuning
from oddspot.errors import UsageError
from oddspot.support.files import replacing

TITLE = b"<title>oddspot tune</title>"


def check_plot(path: Path) -> None:
    """Refuses to write over anything but an earlier plot."""
    if path.exists() and not (path.is_file() and TITLE in path.read_bytes()[:500]):
        raise UsageError(f"{path} is not a plot that oddspot drew, so it is kept; choose another --plot")


def save_plot(tuning: Tuning, path: Path) -> None:
    """An SVG file, with each point's 95% intervals."""
    check_plot(path)
    curve = tuning.curve()
    marks = {"before": tuning.at(tuning.before)} | ({"set": tuning.at(tuning.after)} if tuning.after else {})
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    with replacing(path) as draft:
        drawing = pages.get_template("tuning_plot.svg").render(tuning=tuning, curve=curve, marks=marks)
        draft.write_text(drawing, encoding="utf-8")
