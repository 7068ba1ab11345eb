"""Take the README's picture of `filedge author`, on the example workspace."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from filedge.tui.app import Author

ROOT = Path(__file__).resolve().parents[1]


async def picture() -> str:
    app = Author(ROOT, ROOT / "samples/orders/orders_2031-03-14.csv", "orders")
    async with app.run_test(size=(122, 25)) as pilot:
        for key in ("3", "down", "right", "down"):
            await pilot.pause(0.7)
            await pilot.press(key)
        await pilot.pause(0.7)
        return app.export_screenshot(title="filedge author")


with tempfile.TemporaryDirectory() as personal:
    os.environ.update(XDG_CONFIG_HOME=personal, XDG_STATE_HOME=personal)  # no theme or draft of your own
    # Without the web font, so that showing the picture fetches nothing.
    Path(__file__).with_name("author.svg").write_text(
        re.sub(r"@font-face \{.*?\}", "", asyncio.run(picture()), flags=re.S)
    )
