"""Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.broker import TIMEOUT_S


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH; `make test` installs it"
    expect.set_options(timeout=1000 * TIMEOUT_S)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()


def new_page(browser, width, **options):
    context = browser.new_context(viewport={"width": width, "height": 700}, **options)
    context.set_default_timeout(1000 * TIMEOUT_S)
    return context.new_page()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def visit(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()
