"""Servers in this process, on one cheap model, and a page that is open on one."""

import copy
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest
from helpers.parts import part, saved, small
from helpers.scans import phantom, write_series
from playwright.sync_api import expect

from oddspot.server.app import create_app
from oddspot.server.running import Server, listen
from oddspot.server.session import ModelSession

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """good/ holds four references, check/ two good parts and two bad ones, and more/ one of each."""
    root = tmp_path_factory.mktemp("photos")
    drawn = {f"good/{seed}": (seed, None) for seed in range(4)}
    drawn |= {"check/a": (4, None), "check/b": (5, None), "check/crack": (6, "crack"), "check/stain": (7, "stain")}
    drawn |= {"more/c": (8, None), "more/spot": (9, "stain")}
    for name, (seed, defect) in drawn.items():
        saved(small(part(seed, defect), 224), root / f"{name}.png")
    return root


@pytest.fixture(scope="session")
def flange(quick, photos):
    """Copy it before changing it."""
    return quick().fit(photos / "good")


@pytest.fixture(scope="session")
def head(quick, tmp_path_factory):
    """A model of CT scans."""
    root = tmp_path_factory.mktemp("heads")
    return quick().fit([write_series(phantom(seed, slices=4), root / f"{seed}") for seed in range(3)])


@dataclass
class Running:
    server: Server
    thread: threading.Thread
    address: str
    client: httpx.Client

    def stop(self):
        self.client.close()
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def serve(flange):
    """Starts a server on loopback. `models` are its sessions by name, or else it has one for `detector`."""
    with ExitStack() as stack:

        def start(detector=flange, *, path=None, models=None, port=0, **options):
            app = create_app(models or {"flange": ModelSession(copy.copy(detector), path)}, **options)
            server, (listener, address) = Server(app), listen("127.0.0.1", port)
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            running = Running(server, thread, address, httpx.Client(base_url=address, timeout=60, trust_env=False))
            stack.callback(running.stop)
            return running

        yield start


@pytest.fixture
def visit(browser, serve):
    """Opens a server's page. The test fails if a script throws, or anything is asked of another address."""
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:

        def open_page(running, path=""):
            page, own = context.new_page(), (running.address, "data:", "blob:")
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
            page.goto(running.address + path)
            return page

        yield open_page
    assert faults == []
