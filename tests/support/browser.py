"""Headless Chromium, kept off the network. As a program, it takes the picture for the README: REPORT IMAGE"""

import contextlib
import shutil
import sys
from pathlib import Path

CHROMIUM = shutil.which("chromium")
_SWITCHED_OFF = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _SWITCHED_OFF)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags, chromium_sandbox=False)


def first_screen(report, image):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1080, "height": 900}, offline=True)
        page.goto(Path(report).resolve().as_uri())
        page.screenshot(
            path=image, clip={"x": 0, "y": 0, "width": 1080, "height": page.locator("nav").bounding_box()["y"]}
        )


if __name__ == "__main__":
    first_screen(*sys.argv[1:])
