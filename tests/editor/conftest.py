import os
import shutil

import pytest
from editor.driver import Editor
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a tab. No script on it may fail."""
    tabs = []

    def opened(address, **options):
        tabs.append(Editor(browser.new_page(viewport={"width": 1280, "height": 720}, **options), address))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.close()
    assert not [error for tab in tabs for error in tab.errors if "does not answer" not in error]
