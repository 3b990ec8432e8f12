"""The metrics as CloudWatch gets them, on which users build alarms and dashboards of their own."""

import io
import json
from contextlib import redirect_stdout


def facts():
    from headrace.metrics import Counts
    from headrace.model import counters

    counts = Counts()
    for constant, name in vars(counters).items():
        if constant.isupper() and isinstance(name, str) and constant not in ("NAMESPACE", "SERVICE"):
            counts.add(name, 1)
    with redirect_stdout(io.StringIO()) as printed:
        counts.flush("orders")
    for line in map(json.loads, printed.getvalue().splitlines()):
        for group in line["_aws"]["CloudWatchMetrics"]:
            for dimensions in group["Dimensions"]:
                where = ",".join(f"{key}={line[key]}" for key in sorted(dimensions))
                for metric in group["Metrics"]:
                    yield f"{group['Namespace']} {metric['Name']} {where}", metric["Unit"]
