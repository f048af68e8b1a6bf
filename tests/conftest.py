import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from helpers.parts import good_parts, part, saved
from hypothesis import settings

from oddspot import Detector

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ODDSPOT_DATA"):
        pytest.skip("ODDSPOT_DATA is not set")
    return Path(os.environ["ODDSPOT_DATA"])


@pytest.fixture(scope="session")
def fitted():
    """Default settings and real weights. Copy it before changing it."""
    return Detector().fit(good_parts())


@pytest.fixture(scope="session")
def model_path(fitted, tmp_path_factory):
    fitted.save(path := tmp_path_factory.mktemp("model") / "flange.oddspot")
    return path


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """good/ holds the references of `fitted`, and check/ two good parts and two bad ones."""
    root = tmp_path_factory.mktemp("parts")
    for index, pixels in enumerate(good_parts()):
        saved(pixels, root / f"good/{index}.png")
    for name, seed, defect in (("a", 4, None), ("b", 5, None), ("crack", 6, "crack"), ("stain", 7, "stain")):
        saved(part(seed, defect), root / f"check/{name}.png")
    return root


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A family's name to its folder and the library's own model."""

    @cache
    def backbone(family):
        from helpers.tiny import make

        folder = tmp_path_factory.mktemp(family)
        return folder, make(family, folder)

    return backbone


@pytest.fixture(scope="session")
def quick():
    """Makes a detector with real weights and few patches, for tests of plumbing."""
    return lambda **settings: Detector(options={"cells": 36, "int8": False}, **settings)


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, or with ODDSPOT_BROWSER=firefox its Firefox.

    Playwright 1.62 drives Debian's Firefox 153. Playwright 1.66 sends a command that it lacks.
    """
    from playwright.sync_api import sync_playwright

    name = os.environ.get("ODDSPOT_BROWSER", "chromium")
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not on PATH")
    with sync_playwright() as playwright:
        if name == "firefox":
            # This channel drives a Firefox that Playwright has not patched. The download panel would take the keys.
            preferences = {"browser.download.alwaysOpenPanel": False, "browser.download.panel.shown": True}
            yield playwright.firefox.launch(
                executable_path=program, channel="moz-firefox", firefox_user_prefs=preferences
            )
        else:
            yield playwright.chromium.launch(executable_path=program)
