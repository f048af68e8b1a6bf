"""What a person does on the review page."""

import re

import pytest
from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def type_key(locator, name):
    """Playwright does not wait for a hidden element, and the key would go to whatever has the focus."""
    expect(locator).to_be_visible()
    expect(locator).to_be_enabled()
    locator.press(name)


def press(page, name):
    """With the keyboard, once the button can be used."""
    expect(button(page, name)).not_to_have_attribute("aria-disabled", "true")
    button(page, name).press("Enter")


def drop(page, kind, *files):
    """Each is a path, or a name and its content."""
    expect(page.locator("#undo")).to_have_attribute("title", re.compile("Undo"))  # The page has its state.
    named = [file if isinstance(file, tuple) else (file.name, file.read_bytes()) for file in files]
    payloads = [{"name": name, "mimeType": "application/octet-stream", "buffer": content} for name, content in named]
    page.set_input_files(f"#files-{kind}", payloads)


def settle(page):
    """Until nothing is uploaded, learned or scored."""
    expect(page.locator("#status")).to_be_empty()


def open_result(page, name):
    page.locator(".result", has_text=name).click()
    expect(page.locator("#frame .picture")).to_have_attribute("alt", name)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path()


def expect_dark_theme(page):
    """Once the system asks for it."""
    if page.context.browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot switch this Firefox's theme")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d, \d\d, \d\d\)"))


def drag(page, locator, start, end, button="left"):
    """`start` and `end` are shares of the element's width and height."""
    expect(locator).to_be_visible()
    box = locator.bounding_box()
    first, last = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*first)
    page.mouse.down(button=button)
    page.mouse.move(*last, steps=3)
    page.mouse.up(button=button)
