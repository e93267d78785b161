"""The store of what the daemon heard, and `lipwire review`."""

import json
import shutil
import time
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from lipwire.daemon.store import Note, Store, kept_in
from lipwire.devices.media import read_audio
from lipwire.devices.writer import wav_bytes
from lipwire.events import Command, Rejected
from lipwire.recordings.manifest import read_background, read_takes
from support import lipwire

STREAM = SimpleNamespace(recent_sound=lambda start_s, end_s: np.full(round(16_000 * (end_s - start_s)), 0.25))


def heard(text, reason=None):
    times = {"start_s": 10, "end_s": 10.5, "decided_s": 11}
    common = {"text": text, "words": (), "speaker": "ben", "confidence": 0.9, "streams": ("audio",), **times}
    return Rejected(**common, reason=reason) if reason else Command(**common, intent="switch", slots={})


def keep(folder, *events, max_mb=50):
    store = Store(folder, max_mb)
    for event in events:
        store(event, STREAM)
    store.close()
    store._thread.join()
    return [clip.read_note().event.text for clip in kept_in(folder).values()]


def opt_in(project):
    project.config.write_text(project.config.read_text().replace('# folder = "review"', 'folder = "review"'))
    return project.folder / "review"


def test_the_oldest_make_way_and_other_files_are_left_alone(tmp_path):
    (tmp_path / "mine.wav").write_bytes(b"x" * 500_000)
    assert keep(tmp_path, *map(heard, "abcde"), max_mb=0.15) == ["c", "d", "e"]
    assert keep(tmp_path, heard("f"), max_mb=0.1) == ["e", "f"]
    assert sum(path.stat().st_size for path in tmp_path.glob("heard-*")) <= 100_000
    assert (tmp_path / "mine.wav").exists()


def test_talk_without_the_wake_word_is_not_kept(tmp_path):
    assert keep(tmp_path, heard("a", "no_wake"), heard("b", "low_confidence")) == ["b"]


def test_the_daemon_keeps_nothing_until_asked_and_outlives_a_failed_write(project, serve, talking_mic):
    daemon = serve("--mic", talking_mic)
    daemon.expect("command")
    daemon.stop()
    assert sorted(project.folder.iterdir()) == [project.config, project.commands]

    folder = opt_in(project)
    daemon = serve("--mic", talking_mic)
    command = daemon.expect("command")
    daemon.expect("command")
    clip = next(clip for clip in kept_in(folder).values() if clip.read_note().event == command)
    word = read_audio(clip.sound)[round(16_000 * (command.start_s - clip.read_note().start_s)) :]
    assert word[:4000].std() > 10 * word[-1000:].std()
    assert not folder.stat().st_mode & 0o007
    time.sleep(0.3)
    shutil.rmtree(folder)
    folder.write_text("in the way")
    daemon.expect("command")
    time.sleep(0.2)
    daemon.stop()
    assert "not kept for review" in daemon.log.read_text()


def test_each_answer_files_its_clip(project, folder):
    store = opt_in(project)
    keep(store, *map(heard, ["lamp on", "lamp off", "stop", "deleted", "skipped", "\x1b[2Jleft"]))
    answers = ["p", "Right", "a", "heeter on", "a", "Heater on.", "n", "d", "?", "s", "q"]
    player = f"echo >> {folder}/played"
    result = lipwire("review", "--speaker", "ana", "--player", player, input="\n".join(answers))
    assert [json.loads(line)["verdict"] for line in result.stdout.splitlines()] == [
        "right",
        "another",
        "not_a_command",
    ]
    assert "Did you mean 'heater'?" in result.stderr and "\x1b" not in result.stderr
    assert len((folder / "played").read_text().splitlines()) == 7
    takes = read_takes(project.manifest, "train")
    assert [(take.speaker, take.text) for take in takes] == [("ana", "lamp on"), ("ana", "heater on")]
    assert len(read_audio(takes[0].path)) == 24_000
    assert [len(read_audio(path)) for path in read_background(project.not_commands)] == [24_000]
    assert keep(store) == ["skipped", "\x1b[2Jleft"]


@pytest.mark.parametrize(("player", "code"), [("false", 2), ("true", 0)])
def test_nothing_is_lost_when_playing_fails_or_input_ends(project, folder, player, code):
    keep(folder / "kept", heard("stop"))
    assert lipwire("review", folder / "kept", "--player", player, input="a\n").returncode == code
    assert keep(folder / "kept") == ["stop"]


def test_a_folder_that_was_there_already_is_closed_to_others(tmp_path):
    tmp_path.chmod(0o755)
    keep(tmp_path, heard("stop"))
    assert not any(path.stat().st_mode & 0o007 for path in (tmp_path, *tmp_path.iterdir()))


def test_only_the_sound_that_was_played_is_filed(project, folder):
    """The clip is as release 0.1.0 kept them, with an earlier command in its two seconds of lead."""
    (store := opt_in(project)).mkdir()
    (store / "heard-000001.wav").write_bytes(wav_bytes(np.repeat([0.5, 0.25, 0.25], 16_000)))
    (store / "heard-000001.json").write_bytes(msgspec.json.encode(Note(heard("stop"), 8.0)))
    lipwire("review", "--player", f"cp -t {folder}", input="n\n", check=True)
    [filed] = map(read_audio, read_background(project.not_commands))
    assert np.array_equal(filed, read_audio(folder / "clip.wav")) and filed.max() == 0.25


def test_a_command_typed_at_the_menu_chooses_nothing(project):
    keep(store := opt_in(project), heard("stop"))
    done = lipwire("review", "--player", "true", input="down\nno\nred light\nstop\n")
    assert done.stderr.count("is not a choice") == 4 and not done.stdout
    assert keep(store) == ["stop"]


def test_review_says_how_to_opt_in(project):
    assert 'folder = "review"' in lipwire("review").stderr
