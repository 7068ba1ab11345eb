"""Driving the screens as a user does."""

import asyncio

from filedge.tui.app import Author


async def settle(pilot):
    """Wait until no worker is under way, and none is about to start."""
    quiet = 0
    while quiet < 2 and pilot.app.is_running and pilot.app.return_value is None:
        await pilot.pause()
        editor = pilot.app.editor
        waiting = any(not each.is_finished for each in pilot.app.workers) or (
            editor and (editor.busy or editor.previewing)
        )
        quiet = 0 if waiting else quiet + 1


async def press(pilot, *keys):
    """A key in quotes is text to type."""
    await settle(pilot)
    for key in keys:
        await pilot.press(*(key[1:-1] if key[0] == key[-1] == "'" else [key]))
        await settle(pilot)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def drive(space, *steps, sample=None, id=None, size=(80, 24)):
    """Press keys, or await functions of the pilot. Returns the app, and the screen's text unless it has exited."""

    async def session():
        app = Author(space.root, sample, id)
        async with app.run_test(size=size) as pilot:
            await settle(pilot)
            for step in steps:
                await (step(pilot) if callable(step) else press(pilot, step))
            return app, "" if app._exit else screen_text(app)

    return asyncio.run(asyncio.wait_for(session(), 120))
