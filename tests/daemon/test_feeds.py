"""The live feed against simulated devices and simulated time."""

import numpy as np
import pytest

from lipwire.daemon.feeds import LiveFeed
from lipwire.devices.watch import Watch
from lipwire.inputs import HOP_SAMPLES, SAMPLE_RATE, Gap, VideoFrame

BLOCK = 320
START_S = 5000.0


class World:
    """Each sample's value, and each picture, is the true time at which it was made."""

    def __init__(self, *, drift_ppm=0.0, speed=1.0, mic=True, camera=True, frame_cost_s=0.0, idle_s=0.0):
        self.now_s, self.frame_cost_s, self.idle_s = START_S, frame_cost_s, idle_s
        self.mic = SimulatedMic(speed * SAMPLE_RATE * (1 + drift_ppm * 1e-6))
        self.camera = SimulatedCamera(self)
        self.feed = LiveFeed(
            self.mic if mic else None, self.camera if camera else None, 0.6, lambda: self.now_s
        )
        self.stream_s, self.wakes = 0.0, 0
        self.sounds, self.frames = [], []  # the stream's time, and the true time
        self.ages_s, self.skews_s = [], []
        self._random = np.random.default_rng(0)

    def run(self, seconds):
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            for item in self.feed.take(self.now_s):
                if isinstance(item, VideoFrame):
                    self.frames.append((item.time_s, item.image))
                    self.now_s += self.frame_cost_s
                elif isinstance(item, Gap):
                    self.stream_s += item.duration_s
                else:
                    self.sounds.append((self.stream_s, item[0]))
                    self.ages_s.append((self.now_s - item[0], self.feed.age_s(self.stream_s, self.now_s)))
                    self.skews_s += [item[0] - self.stream_s]
                    self.stream_s += len(item) / SAMPLE_RATE
                    self.skews_s += [item[-1] - self.stream_s]
            descriptor, wake_s = self.feed.wait_for(self.now_s, self.idle_s)
            if descriptor and self.mic.connected:
                wake_s = min(wake_s, self.mic.next_block_s)
            self.now_s = max(self.now_s, wake_s) + self._random.exponential(0.0005)
            self.wakes += 1
        return self

    def skew_s(self):
        """How far the latest picture is stamped from the sound that was made with it."""
        (sound_s, sound_made_s), (frame_s, frame_made_s) = self.sounds[-1], self.frames[-1]
        return (frame_s - sound_s) - (frame_made_s - sound_made_s)

    def health(self):
        return self.feed.health(self.now_s)


class SimulatedMic:
    def __init__(self, rate_hz):
        self.watch, self.connected = Watch(START_S), True
        self.rate_hz, self.taken, self.blank_from_s = rate_hz, 0, np.inf

    @property
    def next_block_s(self):
        return START_S + (self.taken + BLOCK) / self.rate_hz

    def fileno(self):
        return 99

    def read(self, now_s):
        first = self.taken
        self.taken = max(first, int((now_s - START_S) * self.rate_hz) // BLOCK * BLOCK)
        if not self.connected:
            if self.watch.running and now_s > self.watch.give_up_at_s():
                self.watch.failed("nothing arrives", now_s)
            return np.zeros(0)
        if self.taken > first:
            self.watch.delivered(now_s, blank=START_S + first / self.rate_hz >= self.blank_from_s)
        return START_S + np.arange(first, self.taken) / self.rate_hz


class SimulatedCamera:
    def __init__(self, world):
        self.watch, self.connected, self.arrived = Watch(START_S), True, 0
        self._world, self._taken = world, 0

    def read(self):
        first, self._taken = self._taken, int((self._world.now_s - START_S) * 25)
        times_s = [START_S + (index + 1) / 25 for index in range(first, self._taken) if self.connected]
        self.arrived += len(times_s)
        return [VideoFrame(time_s, time_s) for time_s in times_s[-8:]]


@pytest.mark.parametrize("drift_ppm", [-200, 200])
def test_sound_and_picture_stay_together_while_the_card_drifts(drift_ppm):
    world = World(drift_ppm=drift_ppm)
    skews_s = [world.run(60).skew_s() for _ in range(20)]  # left alone, they would part by 0.24 s
    assert np.abs(skews_s).max() < 0.005
    assert world.health()[0].gaps == 0
    assert world.health()[1].dropped <= 1


def test_the_loop_wakes_about_once_a_hop_and_adds_no_delay():
    world = World(camera=False).run(60)
    assert world.wakes < 1.3 * 60 * SAMPLE_RATE / HOP_SAMPLES
    assert np.quantile(np.array(world.ages_s)[:, 0], 0.95) < HOP_SAMPLES / SAMPLE_RATE + 0.005


@pytest.mark.parametrize("drift_ppm", [-200, 200])
def test_an_idle_stream_is_left_to_sleep_and_the_clock_stays_true(drift_ppm):
    world = World(camera=False, idle_s=0.4, drift_ppm=drift_ppm).run(600)
    assert world.wakes < 1.1 * 600 / 0.4
    true_s, reported_s = np.array(world.ages_s[10:]).T
    np.testing.assert_allclose(reported_s, true_s, atol=0.025)
    assert world.health()[0].gaps == 0


def test_a_camera_is_read_every_hop_however_idle_the_stream():
    assert World(idle_s=0.4).run(10).health()[1].dropped <= 2


@pytest.mark.parametrize("loss_s", [0.25, 0.6])
@pytest.mark.parametrize("at_s", [3.0, 3.1, 3.2, 3.3])
def test_sound_that_is_lost_during_a_sleep_misplaces_none(at_s, loss_s):
    world = World(camera=False, idle_s=0.4)
    read, lost_s = world.mic.read, (START_S + at_s, START_S + at_s + loss_s)

    def read_with_a_hole(now_s):
        made_s = read(now_s)
        return made_s[(made_s < lost_s[0]) | (made_s >= lost_s[1])]

    world.mic.read = read_with_a_hole
    assert world.run(8).health()[0].gaps == 1
    assert np.ptp(world.skews_s) < 0.03


@pytest.mark.parametrize("at_s", [3.0, 3.1, 3.2, 3.3])
def test_sleep_does_not_keep_a_blank_microphone_from_being_reported_within_two_seconds(at_s):
    world = World(camera=False, idle_s=0.4)
    world.mic.blank_from_s = START_S + at_s
    while world.now_s < START_S + at_s + 2:
        world.run(0.001)
    assert world.health()[0].state == "silent"


def test_pictures_are_thinned_before_any_sound_is_lost():
    world = World(frame_cost_s=0.1).run(10)
    world.health()
    mic, camera = world.run(10).health()
    assert (mic.gaps, mic.lost_s) == (0, 0)
    assert camera.fps == pytest.approx(25, abs=1)
    assert 4 < camera.used_fps <= 6.5
    assert camera.dropped > 300


def test_a_short_stall_loses_nothing():
    world = World().run(3)
    world.now_s += 1.0
    assert world.run(3).health()[0].lost_s == 0


def test_after_a_long_stall_old_sound_is_a_counted_gap_and_its_age_is_known():
    world = World().run(3)
    world.now_s += 10.0
    mic, _ = world.run(3).health()
    assert (mic.gaps, mic.lost_s) == (1, pytest.approx(8.5, abs=0.1))
    true_s, reported_s = np.array(world.ages_s).T
    assert true_s.max() < 1.51
    np.testing.assert_allclose(reported_s, true_s, atol=0.025)
    assert abs(world.skew_s()) < 0.005


def test_sound_that_the_card_dropped_becomes_a_gap():
    world = World().run(3)
    world.mic.connected = False
    world.run(0.6).mic.connected = True
    mic, _ = world.run(3).health()
    assert (mic.gaps, mic.lost_s) == (1, pytest.approx(0.6, abs=0.1))
    assert abs(world.skew_s()) < 0.005


@pytest.mark.parametrize("losses_s", [[0.25], [0.6], [0.25, 0.25]])
def test_a_gap_stands_where_the_sound_was_lost(losses_s):
    world = World().run(3.3)
    for loss_s in losses_s:
        world.mic.connected = False
        world.run(loss_s).mic.connected = True
        world.run(0.4)
    stream_s, made_s = np.array(world.run(3).sounds).T
    assert np.ptp(made_s - stream_s) < 0.03
    assert world.health()[0].gaps == len(losses_s)


def test_sound_that_is_only_delayed_has_no_gap():
    world = World().run(3)
    read, world.mic.read = world.mic.read, lambda now_s: read(now_s - 0.5)
    world.run(1.1).mic.read = read
    assert world.run(2).health()[0].gaps == 0
    assert world.stream_s == pytest.approx(6.1, abs=0.2)


def test_the_clock_and_the_pictures_carry_on_while_the_microphone_is_away():
    world = World().run(2)
    world.mic.connected = False
    mic, camera = world.run(8).health()
    assert (mic.state, camera.dropped <= 1) == ("down", True)
    assert world.stream_s == pytest.approx(10, abs=0.2)
    world.mic.connected = True
    mic, _ = world.run(2).health()
    assert (mic.state, mic.gaps, mic.lost_s) == ("ok", 1, pytest.approx(8, abs=0.2))
    assert abs(world.skew_s()) < 0.005


def test_a_program_that_runs_faster_than_real_time_loses_nothing():
    world = World(speed=50, camera=False).run(2)
    assert world.stream_s > 90
    assert world.health()[0].lost_s == 0


def test_with_no_microphone_the_clock_moves_only_by_gaps_while_the_camera_is_away():
    world = World(mic=False).run(2)
    assert (world.stream_s, len(world.frames)) == (0, pytest.approx(49, abs=2))
    world.camera.connected = False
    assert world.run(5).stream_s == pytest.approx(4.7, abs=0.2)
