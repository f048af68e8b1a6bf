from contextlib import closing

import cv2
import pytest
from helpers.line import MOSQUITTO, Broker, Hook, encoded
from helpers.parts import good_parts, part, small

from oddspot.station import History


@pytest.fixture(scope="session")
def line_detector(quick):
    return quick().fit([small(pixels) for pixels in good_parts()])


@pytest.fixture(scope="session")
def line_model(line_detector, tmp_path_factory):
    line_detector.save(path := tmp_path_factory.mktemp("line") / "flange.oddspot")
    return path


@pytest.fixture(scope="session")
def film():
    """Twelve frames, of which 4 and 9 are far too dark."""
    return [small(part(number % 4)) // (8 if number in (4, 9) else 1) for number in range(12)]


@pytest.fixture
def video(film, tmp_path):
    """Writes a video, by default without loss."""

    def write(name="line.avi", codec="FFV1", frames=film):
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 10, frames[0].shape[1::-1])
        for frame in frames:
            writer.write(frame[..., ::-1].copy())
        writer.release()
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def good(film):
    return encoded(film[0])


@pytest.fixture(scope="session")
def dark(film):
    return encoded(film[4])


@pytest.fixture
def inbox(tmp_path):
    (folder := tmp_path / "in").mkdir()
    return folder


@pytest.fixture
def history(tmp_path):
    with History(tmp_path / "line #1?.sqlite", station="press") as history:
        yield history


@pytest.fixture
def broker(tmp_path, request):
    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    with closing(Broker(tmp_path, getattr(request, "param", None))) as broker:
        yield broker


@pytest.fixture
def hook():
    with closing(Hook()) as hook:
        yield hook
