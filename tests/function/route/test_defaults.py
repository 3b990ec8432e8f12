import pytest

from headrace.route import defaults, load_route
from tests.function.routes import ASSET, KAFKA, KINESIS, QUEUE, SQS, SQS_FIFO


@pytest.mark.parametrize(
    ("pieces", "window"),
    [
        ((KINESIS, ASSET), None),
        ((SQS, ASSET), 1),
        ((SQS_FIFO, ASSET), None),
        ((KAFKA, ASSET), 0),
        ((KAFKA, ASSET, "batch = true"), None),
        ((KAFKA, QUEUE), None),
        ((KAFKA, "batch_window_seconds = 5", ASSET), 5),
    ],
)
def test_a_route_waits_for_a_batch_only_where_that_saves_calls(tmp_path, pieces, window):
    (tmp_path / "orders.toml").write_text("\n".join(pieces))
    assert defaults.batch_window_seconds(load_route(tmp_path / "orders.toml")) == window
