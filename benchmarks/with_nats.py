"""A bare nats-py loop: a CSV file's rows as JSON, published to JetStream with 4,000 acknowledgements outstanding."""

import asyncio
import csv
import json
import os
import sys

import nats


async def main(path: str) -> None:
    async with await nats.connect(os.environ["BENCH_URL"]) as client:
        stream = client.jetstream(publish_async_max_pending=4_000)
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                await stream.publish_async("orders", json.dumps({"name": "orders", "fields": row}).encode())
        await stream.publish_async_completed()


asyncio.run(main(sys.argv[1]))
