"""What a source's records look like in an asset event."""

from tests.function.routes import (
    ASSET_NAME,
)


def payloads(world):
    return [extra["payload"] for extra in world.airflow.extras(ASSET_NAME)]
