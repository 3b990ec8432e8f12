from headrace.airflow.pace import Pace
from headrace.model.deadline import Deadline
from tests.fakes.world import Clock


def seconds_for_posts(throttles_before, posts, throttle_every=None):
    clock = Clock()
    pace, began = Pace(clock), None
    for _ in range(throttles_before):
        pace.throttled()
    for count in range(1, posts + 1):
        if count == posts - 20:
            began = clock.now()
        if throttle_every and count % throttle_every == 0:
            pace.throttled()
        pace.wait(Deadline(clock, clock.now() + 900, 900))
        pace.posted()
    return clock.now() - began


def test_a_slow_and_a_quick_shard_come_to_the_same_pace_under_the_same_throttling():
    quick, slow = (seconds_for_posts(throttles, 200, throttle_every=4) for throttles in (1, 20))
    assert 0.9 < slow / quick < 1.1


def test_the_spacing_ends_when_the_throttling_does():
    assert seconds_for_posts(20, 30) > 20
    assert seconds_for_posts(20, 150) == 0
