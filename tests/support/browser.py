"""Headless Chromium, for the page's tests and its benchmark."""

import contextlib
import os
import shutil

NOT_FOUND = "No Chromium was found. Run scripts/install-browser, or name one in SYCO_BROWSER."
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_browser():
    return os.environ.get("SYCO_BROWSER") or next(filter(None, map(shutil.which, _NAMES)), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu", "--disable-quic"])
