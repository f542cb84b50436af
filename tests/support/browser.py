"""The Chromium on PATH, driven by Playwright, with its background traffic turned off."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

LAPTOP = {"width": 1366, "height": 768}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)) as browser,
    ):
        yield browser
