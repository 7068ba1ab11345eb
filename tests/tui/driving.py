"""Driving the screens as a user does."""

import asyncio
from contextlib import asynccontextmanager

from filedge.tui.app import Author

TIME_LIMIT = 60  # seconds for one run of the app, so that a hang fails its test


@asynccontextmanager
async def authoring(space, sample=None, *, id=None, size=(80, 24)):
    """Run `filedge author` headless, and give its pilot once the first screen has settled."""
    app = Author(space.root, sample, id)
    app.animation_level = "none"
    async with asyncio.timeout(TIME_LIMIT), app.run_test(size=size) as pilot:
        await settle(pilot)
        yield pilot


async def settle(pilot):
    """Wait until every message is handled, every worker has finished, and the result is drawn.

    `pilot.pause` and `pilot.press` sleep in steps of 20 ms until the process uses no CPU. That is slow, and ends too
    early on a busy machine. The event loop knows exactly whether anything is left to run.
    """
    app, runnable = pilot.app, asyncio.get_running_loop()._ready
    while not app._exit:
        if runnable:
            await asyncio.sleep(0)
            continue
        app.screen._on_timer_update()  # the next frame, without the wait for it
        if not runnable and not _is_working(app):
            return
        await asyncio.sleep(0 if runnable else 0.002)


def _is_working(app):
    editor_waits = app.editor and (app.editor.busy or app.editor.previewing)
    return editor_waits or any(not worker.is_finished for worker in app.workers)


async def press(pilot, *keys):
    for key in keys:
        pilot.app.simulate_key(key)
        await settle(pilot)


async def type_text(pilot, text):
    await press(pilot, *text)


async def until(pilot, condition):
    """Wait for something that a timer brings about."""
    while not condition():
        await asyncio.sleep(0.01)
    await settle(pilot)


def screen_text(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
