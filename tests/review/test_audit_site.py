"""The exported site, in Chromium."""

import hashlib
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.programs import need

NAMES = ["<img src=x onerror=alert(1)>.csv", "<script>alert(2)<!--.csv", "{data}\"'&amp;.csv"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def browsing(path):
    """The page, which must raise no alert, log no error and ask for nothing else."""
    program, trouble = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium"), []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        page = browser.new_page()
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert trouble == []


def test_the_site_shows_names_as_text_and_no_values_or_secrets(space):
    script = "URL = 'postgresql://u:hunter2@db/x'\ndef transform(table):\n    return table\n"
    steps = {
        "validate.t": {"recover_on_failure": True, "max_rejected": 1},
        "python.t": {"script": script, "requires": "validate.t"},
    }
    space.define({"n": "decimal"}, steps, metadata={"owner": "</script><b>"})
    for at in range(120):
        space.land(f"{at}.csv", f"n,note-7777\n{at}.77,\n")
    for name, text in zip(NAMES, ["n\n7777.77\n", "n\n1\n2\nvalue-7777\n", "n\nvalue-7777\nvalue-7777\n"], strict=True):
        space.land(name, text)
    space.run(expect=1)
    space.filedge("undo", NAMES[0], "--reason", "<i>sent</i> by mistake", "--yes", expect=0)
    space.filedge("export-audit", expect=0)
    [path] = space.root.glob("audit-exports/t/*")
    assert [secret for secret in ("7777.77", "-7777", "hunter2", str(space.root)) if secret in path.read_text()] == []

    with browsing(path) as page:

        def names():
            return page.locator("#files td button").all_text_contents()

        assert page.locator("#totals dd").all_text_contents() == ["121", "1", "123", "122", "1", "0"]
        assert (page.locator("#chart rect").count(), "chain is whole" in page.text_content("#chain")) == (2, True)
        page.click("#on")
        assert (len(names()), page.text_content("#count")) == (23, "101 to 123 of 123")
        page.click("th >> text=Read")
        assert names()[0] == NAMES[1]
        page.select_option("#state", "failed")
        assert names() == [NAMES[2]]
        page.select_option("#state", "")
        page.fill("#search", hashlib.sha256(b"n\n7777.77\n").hexdigest()[:8])
        assert names() == [NAMES[0]]
        page.click("#files td button")
        detail = page.inner_text("#detail")
        assert [
            each for each in (NAMES[0], "<i>sent</i> by mistake", "</script><b>", "1 read = 1") if each not in detail
        ] == []
        assert page.locator("img, b, i").count() == 0
