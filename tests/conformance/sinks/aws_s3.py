from tests.conformance.harness import SinkHarness
from tests.conformance.running import as_value

HARNESSES = {
    "plain": SinkHarness(
        table='[[sink]]\ntype = "AwsS3"\nbucket = "out"',
        write="s3.put_object",
        arrived=lambda world: [as_value(body) for body in world.s3.under("out").values()],
        ordered=False,
        reject=None,
    )
}
