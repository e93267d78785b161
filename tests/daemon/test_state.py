"""What `ctl` decided outlives the daemon."""

import shutil
import time
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from lipwire import load_model
from lipwire.bundled import BUILTIN_MODEL, DEMO_CLIP
from lipwire.daemon.config import load_config
from lipwire.daemon.launch import open_daemon
from lipwire.model.file import save_model
from lipwire.service.control import Mute, Reload, Rollback, Unmute
from support import lipwire


@pytest.fixture
def start(folder):
    """Each start is a new daemon on the same endpoint, which knows only what the last one left on disk."""

    @contextmanager
    def daemon(model="builtin", **options):
        config = load_config(model=str(model), mic="command:sleep 60", bind=f"ipc://{folder}/events")
        with open_daemon(config, **options) as opened:
            yield opened

    return daemon


def marked(path, seed):
    """A model that can be told from the others by its seed."""
    model = load_model("builtin")
    save_model(replace(model, provenance=replace(model.provenance, seed=seed)), path)
    return path


def mark(daemon):
    return daemon.engine.recognizer.model.provenance.seed


def test_a_killed_daemon_comes_back_muted(serve, talking_mic):
    first = serve("--mic", talking_mic)
    first.expect("command")
    first.ask(Mute())
    first.process.kill()
    first.process.wait()
    first.subscriber.close()
    again = serve("--mic", talking_mic, place=first.log.parent)
    assert again.expect("health", lambda health: health.stream_s > 3).published.keys() == {"health"}
    assert "ctl unmute" in lipwire("doctor", "--bind", again.endpoint, "--mic", talking_mic).stdout
    again.ask(Unmute())
    again.expect("command")


@pytest.mark.parametrize(
    ("requests", "away_s", "muted"),
    [
        ([Mute()], 1e6, True),
        ([Mute(), Unmute()], 0, False),
        ([Mute(60)], 30, True),
        ([Mute(60)], 90, False),
    ],
)
def test_a_mute_lasts_as_long_as_was_asked(start, monkeypatch, requests, away_s, muted):
    with start() as daemon:
        for request in requests:
            daemon.obey(request)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + away_s)
    with start() as daemon:
        assert daemon.health().muted == muted


def test_a_clock_that_is_set_back_does_not_lengthen_a_mute(start, monkeypatch):
    with start() as daemon:
        daemon.obey(Mute(60))
    monkeypatch.setattr(time, "time", lambda: 0.0)
    with start() as daemon:
        assert daemon.engine.muted_until_s - time.monotonic() == pytest.approx(60, abs=5)


def test_damaged_state_means_muted_and_a_replay_ignores_it(start, folder):
    with start() as daemon:
        daemon.obey(Mute())
    next(folder.rglob("state.json")).write_text("{")
    with start() as daemon:
        assert daemon.health().muted
    with start(replay=DEMO_CLIP) as daemon:
        assert not daemon.health().muted


def test_a_mute_that_cannot_be_saved_still_mutes_and_says_so(start, folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("STATE_DIRECTORY", str(folder / "file"))
    with start() as daemon:
        assert "a restart will undo this" in daemon.obey(Mute()).message
        assert daemon.health().muted


def test_a_rollback_stands_until_there_is_a_new_model(start, folder):
    path = marked(folder / "model.lwm", 1)
    with start(path) as daemon:
        marked(path, 2)
        for request in (Reload(), Reload(), Rollback()):
            daemon.obey(request)
        assert mark(daemon) == 1
    with start(path) as daemon:
        assert mark(daemon) == 1
    marked(path, 3)
    with start(path) as daemon:
        assert mark(daemon) == 3
    assert list(folder.rglob("*.lwm")) == [path]


def test_a_reload_undoes_a_rollback_for_good(start, folder):
    path = marked(folder / "model.lwm", 1)
    with start(path) as daemon:
        marked(path, 2)
        daemon.obey(Reload())
        daemon.obey(Rollback())
    with start(path) as daemon:
        daemon.obey(Reload())
    with start(path) as daemon:
        assert mark(daemon) == 2


def test_another_file_stays_loaded_while_it_is_there(start, folder):
    path, other = marked(folder / "model.lwm", 1), marked(folder / "other.lwm", 2)
    with start(path) as daemon:
        daemon.obey(Reload(str(other)))
    with start(path) as daemon:
        assert (mark(daemon), daemon.health().model) == (2, str(other))
    other.unlink()
    with start(path) as daemon:
        assert mark(daemon) == 1


def test_a_project_that_was_started_untrained_reloads_its_own_model(project, serve):
    daemon = serve("--mic", "command:sleep 60")
    assert daemon.expect("health").model == "builtin"
    shutil.copy(BUILTIN_MODEL, project.model)
    assert daemon.ask(Reload()).message == f"loaded {project.model.absolute()}"
