import cv2
import pytest
from helpers.parts import good_parts, part, small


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
