"""Each screen as text, at both sizes. `pytest --snapshot-update tests/tui` accepts a change."""

import pytest

from tests.space import copy_example
from tests.tui.driving import authoring, press, screen_text

SETTLEMENT = "samples/settlements/Settle_2031-03-14.csv"
SCREENS = {
    "workspace": ({}, []),
    "file picker": ({}, ["n", *"samples/orders/"]),
    "sample": ({"sample": SETTLEMENT}, []),
    "ruler": ({"sample": "payments.dat"}, []),
    "columns": ({"sample": SETTLEMENT}, ["2", "down", "down", "down"]),
    "question": ({"sample": "days.csv"}, ["enter"]),
    "graph": ({"sample": "samples/orders/orders_2031-03-14.csv", "id": "orders"}, ["3", "down", "right", "f"]),
    "form": ({"id": "orders"}, ["3", "down", "down", "enter"]),
    "deliver": ({"id": "orders"}, ["4"]),
    "review": ({"id": "orders"}, ["2", "down", "r", "ctrl+s"]),
    "help": ({}, ["question_mark"]),
}


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"])
@pytest.mark.parametrize("name", [*SCREENS, "empty workspace"])
async def test_screen(space, snapshot, name, size):
    opened, keys = SCREENS.get(name, ({}, []))
    if name in SCREENS:
        copy_example(space)
        space.land("payments.dat", "H20310305\nD0001ACME LTD   0000150\nD0002BO         0000225\n", ".")
        space.land("days.csv", "day\n01/02/2031\n", ".")
    sample = space.root / opened["sample"] if "sample" in opened else None
    async with authoring(space, sample, id=opened.get("id"), size=size) as pilot:
        await press(pilot, *keys)
        shown = screen_text(pilot)
    assert "\n".join(line.rstrip() for line in shown.splitlines()) == snapshot
