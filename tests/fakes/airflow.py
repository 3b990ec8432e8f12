"""Airflow's REST API in both versions, and the scheduler's way of stranding events."""

import json
import re
from datetime import UTC, datetime

_TOKEN_SECONDS = 24 * 3600


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _page(entries, key, query, time_field=None):
    if time_field:
        bounds = [query.get(f"{time_field}_{end}") for end in ("gte", "lte")]
        since, until = (bound and datetime.fromisoformat(bound) for bound in bounds)
        timed = sorted(((datetime.fromisoformat(entry[time_field]), entry) for entry in entries), key=lambda at: at[0])
        entries = [entry for at, entry in timed if (since or at) <= at <= (until or at)]
    if query.get("order_by", "").startswith("-"):
        entries = entries[::-1]
    offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 50)), 100)
    return 200, {key: entries[offset : offset + limit], "total_entries": len(entries)}


class Airflow:
    def __init__(self, clock, major=3):
        self._clock = clock
        self.major = major
        self.skew = 0.0
        self.assets = {}
        """The active assets, by name."""
        self.dags = {}
        self.events = []
        self.runs = []
        self.queued = {}
        """When a DAG was queued for an asset, by DAG and asset id."""
        self.unlistable = set()
        """Ids of events whose run is still queued, which makes their page fail."""
        self.tokens = {}
        self._ids = 0
        self._last_run = {}
        self._last_time = 0.0

    def _now(self):
        self._last_time = max(self._last_time + 2e-6, self._clock.now() + self.skew)
        return self._last_time

    def add_asset(self, name, dags=("consumer",)):
        self._ids += 1
        for dag_id in dags:
            self.add_dag(dag_id)
        consumers = [{"dag_id": dag_id, "created_at": _iso(self._now() - 3600)} for dag_id in dags]
        uri = f"{name}/" if "://" in name else name
        consumers_key = "scheduled_dags" if self.major == 3 else "consuming_dags"
        self.assets[name] = {"id": self._ids, "name": name, "uri": uri, consumers_key: consumers}

    def add_dag(self, dag_id):
        self.dags.setdefault(dag_id, {"dag_id": dag_id, "is_paused": False})

    def extras(self, name):
        return [event["extra"] for event in self.events if event["name"] == name]

    def schedule(self):
        """One loop of the scheduler: a run takes the events up to the time at which it was queued."""
        for (dag_id, asset_id), queued_at in list(self.queued.items()):
            if self.dags[dag_id]["is_paused"]:
                continue
            for event in self.events:
                if event["asset_id"] == asset_id and self._last_run.get(dag_id, 0) < event["at"] <= queued_at:
                    event["created_dagruns"].append({"dag_id": dag_id})
            self._last_run[dag_id] = queued_at
            del self.queued[dag_id, asset_id]

    def issue_token(self):
        token = f"token-{len(self.tokens)}"
        self.tokens[token] = self._clock.now() + _TOKEN_SECONDS
        return token

    def accepts(self, token):
        return self._clock.now() < self.tokens.get(token, 0)

    def answer(self, method, path, query, body):
        """The status and the body, for a path without /api/vN."""
        assets = "assets" if self.major == 3 else "datasets"
        body = json.loads(json.dumps(body, allow_nan=False))
        routes = [
            ("GET /version", lambda: (200, {"version": f"{self.major}.0.0"})),
            (f"GET /{assets}", lambda: self._find_assets(assets, query)),
            (f"POST /{assets}/events", lambda: self._post_event(body)),
            (f"GET /{assets}/events", lambda: self._list_events(assets[:-1], query)),
            (r"GET /assets/(\d+)/queuedEvents", lambda asset_id: self._queue(None, int(asset_id))),
            (r"GET /dags/([^/]+)/datasets/queuedEvent", lambda dag_id: self._queue(dag_id, None)),
            (r"GET /dags", lambda: _page(list(self.dags.values()), "dags", query)),
            (r"GET /dags/([^/]+)", lambda dag_id: self._one([self.dags.get(dag_id)])),
            (r"POST /dags/([^/]+)/dagRuns", lambda dag_id: self._post_run(dag_id, body)),
            (r"GET /dags/([^/]+)/dagRuns", lambda dag_id: _page(self._runs(dag_id), "dag_runs", query, self._run_time)),
            (r"GET /dags/([^/]+)/dagRuns/(.+)", lambda dag_id, run_id: self._one(self._runs(dag_id, run_id))),
        ]
        for pattern, respond in routes:
            if found := re.fullmatch(pattern, f"{method} {path}"):
                return respond(*found.groups())
        return 404, {}

    @property
    def _run_time(self):
        return "run_after" if self.major == 3 else "execution_date"

    def _one(self, entries):
        return (200, entries[0]) if any(entries) else (404, {})

    def _runs(self, dag_id, run_id=None):
        return [run for run in self.runs if run["dag_id"] == dag_id and run_id in (None, run["dag_run_id"])]

    def _find_assets(self, key, query):
        field = "name" if "name_pattern" in query else "uri"
        pattern = query[f"{field}_pattern"].lower()
        return _page([asset for asset in self.assets.values() if pattern in asset[field].lower()], key, query)

    def _post_event(self, body):
        field, wanted = ("id", body["asset_id"]) if self.major == 3 else ("uri", body["dataset_uri"])
        asset = next((asset for asset in self.assets.values() if asset[field] == wanted), None)
        if asset is None:
            return 404, {}
        at = self._now()
        event = {"id": len(self.events) + 1, "asset_id": asset["id"], "name": asset["name"], "extra": body["extra"]}
        self.events.append(event | {"at": at, "timestamp": _iso(at), "created_dagruns": []})
        for consumer in asset.get("scheduled_dags", asset.get("consuming_dags")):
            if not self.dags[consumer["dag_id"]]["is_paused"]:
                self.queued.setdefault((consumer["dag_id"], asset["id"]), at)
        return 200, self.events[-1]

    def _list_events(self, kind, query):
        assert self.major == 3 or "timestamp_gte" not in query
        events = [event for event in self.events if event["asset_id"] == int(query[f"{kind}_id"])]
        status, page = _page(events, f"{kind}_events", query, "timestamp")
        return (500, {}) if any(event["id"] in self.unlistable for event in page[f"{kind}_events"]) else (status, page)

    def _queue(self, dag_id, asset_id):
        uris = {asset["id"]: asset["uri"] for asset in self.assets.values()}
        rows = [
            {"dag_id": dag, "uri": uris.get(asset)}
            for dag, asset in self.queued
            if dag_id in (None, dag) and asset_id in (None, asset)
        ]
        return (200, {"queued_events": rows}) if rows or self.major == 3 else (404, {})

    def _post_run(self, dag_id, body):
        if dag_id not in self.dags:
            return 404, {}
        if self.major == 3 and "logical_date" not in body:
            return 422, {"detail": [{"loc": ["body", "logical_date"]}]}
        if self._runs(dag_id, body["dag_run_id"]):
            return 409, {}
        self.runs.append({"dag_id": dag_id, **body, self._run_time: _iso(self._now())})
        return 200, self.runs[-1]
