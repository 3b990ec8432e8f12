from headrace_cdk import names
from tests.infra.support import ACCOUNT


def test_long_names_fit_and_stay_distinct():
    functions = {names.function("d" * 32, "r" * 47 + last) for last in "ab"}
    assert [len(name) for name in functions] == [64, 64]
    assert len(names.dead_letter_queue("q" * 75 + ".fifo")) == 80
    assert names.dead_letter_queue("paid.fifo") == "paid-dlq.fifo"
    assert len(names.bucket("d" * 32, ACCOUNT, "ap-southeast-7")) <= 63
