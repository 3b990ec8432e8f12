"""Asset events, as a watcher would create them."""

from collections.abc import Iterator, Sequence
from functools import partial

from headrace.airflow.api import api_for
from headrace.airflow.asset_watch import AssetWatch
from headrace.airflow.client import NotFound
from headrace.airflow.stranded import find_stranded
from headrace.model import counters
from headrace.model.deadline import Deadline
from headrace.model.errors import BadRecord, NotNow, OutcomeUnknown
from headrace.model.identity import Scope
from headrace.model.outcome import Outcome, Parcel
from headrace.model.receipt import Arrival
from headrace.model.services import Services
from headrace.route.model import AirflowAssetSink
from headrace.sinks.airflow_base import AirflowBase
from headrace.sources.base import Source
from headrace.state.shared_answers import SharedAnswer


class AirflowAsset(AirflowBase):
    in_conf = False

    def __init__(self, config: AirflowAssetSink, scope: Scope, source: Source, services: Services) -> None:
        super().__init__(config, scope, source, services, alone=not (source.batched or config.batch))
        self._wakes = self._batch if config.wake is None else config.wake
        self._watch = AssetWatch(
            config.asset, self.client, SharedAnswer(services, scope), holds_when_paused=config.when_paused == "hold"
        )

    def check_ready(self, deadline: Deadline) -> None:
        self._watch.ready_asset(deadline)

    def send(self, parcels: Sequence[Parcel], deadline: Deadline) -> Sequence[Outcome]:
        extra, asset = self._content(parcels), partial(self._watch.ready_asset, deadline)
        try:
            api_for(self.client, deadline).post_event(asset, extra)
        except NotFound:
            # The asset has a new id.
            self._watch.look_again(deadline)
            api_for(self.client, deadline).post_event(asset, extra)
        return [None] * len(parcels)

    def read_back(self, since: float, until: float, deadline: Deadline) -> Iterator[Arrival]:
        return self._arrivals(api_for(self.client, deadline).events(self._watch.asset(deadline), since, until))

    def sweep(self, deadline: Deadline) -> None:
        api, asset = api_for(self.client, deadline), self._watch.asset(deadline)
        findings = find_stranded(api, asset, self._sender, deadline.clock.now(), wakes=self._wakes)
        self._services.count(counters.EVENTS_WITHOUT_RUN, len(findings.without_run))
        if findings.without_run:
            self._services.log.error(
                "Asset events stay without a run; check the scheduler, and the sink's `wake`",
                extra={"sink": self.scope.sink, "event_ids": sorted(findings.without_run)},
            )
        if findings.wake_up:
            extra = self._receipt(wake_up=findings.wake_up).attach(
                {"payload": self._payload([])} if self._batch else {}
            )
            try:
                api.post_event(lambda: asset, extra)
            except (OutcomeUnknown, BadRecord) as error:
                raise NotNow(f"a wake-up failed, and the next sweep will look again: {error}") from error
            self._services.count(counters.WAKE_UPS, 1)
