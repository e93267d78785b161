import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from lipwire.errors import InputError
from lipwire_export.hmm import jobs
from lipwire_export.hmm.jobs import TrainerOptions, WordJob, train_words
from lipwire_export.hmm.model import Segments
from lipwire_export.methods import Trainer
from lipwire_export.workers import run_jobs, workers

FLOOR = np.full(5, 0.1)
TRAIN_IN_SHORT_ROUNDS = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell hands it down ignored
import pickle, sys
from lipwire_export.hmm import jobs
jobs.ROUND_WORK = 2e7
jobs.train_words(*pickle.load(sys.stdin.buffer))
"""


@pytest.fixture
def words(random_hmm, spoken):
    return {word: WordJob(spoken(random_hmm(6, 3, 5), 20), 5, 2) for word in ("go", "a/b", "افتح")}


def essence(trained):
    """All but the times, to the last bit."""
    return {
        word: ([a.tobytes() for a in t.hmm.arrays], [(r.step, r.log_likelihood) for r in t.curve])
        for word, t in trained.items()
    }


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(
    ("options", "signal_number"),
    [(TrainerOptions(Trainer.HSA_PAPER, steps=300), signal.SIGKILL), (TrainerOptions(), signal.SIGINT)],
)
def test_a_stopped_run_resumes_to_the_same_models(words, tmp_path, options, signal_number):
    with subprocess.Popen([sys.executable, "-c", TRAIN_IN_SHORT_ROUNDS], stdin=subprocess.PIPE) as run:
        with run.stdin:
            pickle.dump((words, FLOOR, options, tmp_path), run.stdin)
        wait_until(lambda: len(list(tmp_path.glob("*.checkpoint"))) == 3)
        run.send_signal(signal_number)
    saved = [jobs._load(path) for path in tmp_path.glob("*.checkpoint")]
    assert all(progress.search.step > 0 and not progress.finished for progress in saved)

    resumed = train_words(words, FLOOR, options, tmp_path)

    assert essence(resumed) == essence(train_words(words, FLOOR, options))
    assert {t.curve[0].seconds for t in resumed.values()} == {p.search.curve[0].seconds for p in saved}


def test_only_an_intact_checkpoint_of_the_same_job_is_reused(words, tmp_path):
    job, options = words["go"], TrainerOptions(steps=4)

    def seconds(job=job, floor=FLOOR, options=options):
        done = []
        trained = train_words({"go": job}, floor, options, tmp_path, done.append)
        assert done == ["go"]
        return trained["go"].seconds

    first = seconds()
    (path,) = tmp_path.iterdir()
    assert seconds() == first
    louder = Segments(job.segments.frames + 1, job.segments.bounds)
    for other in (replace(job, segments=louder), replace(job, states=4), replace(job, mixtures=3)):
        assert seconds(job=other) != first
    for other in (replace(options, seed=1), replace(options, steps=5), replace(options, trainer=Trainer.EM)):
        assert seconds(options=other) != first
    assert seconds(floor=2 * FLOOR) != first
    path.write_bytes(path.read_bytes().replace(b"finished\xc3", b"finished\xc2"))
    assert seconds() != first


def test_local_processes_give_the_same_models_in_any_order(words):
    options = TrainerOptions(seed=3, steps=20)
    with workers(None, 2):
        assert os.getpid() not in set(run_jobs(os.getpid, [()] * 4))
        assert list(run_jobs(pow, ((n, 2) for n in range(30)))) == [n * n for n in range(30)]
        parallel = train_words(dict(reversed(words.items())), FLOOR, options)
    assert essence(parallel) == essence(train_words(words, FLOOR, options))
    assert essence(parallel) != essence(train_words(words, FLOOR, replace(options, seed=4)))


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler's address, and its two workers."""
    contact = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", contact]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        pair = [start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", ".") for _ in range(2)]
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        yield json.loads(contact.read_text())["address"], pair


def test_a_cluster_that_loses_a_worker_gives_the_same_models(words, cluster):
    address, (victim, survivor) = cluster
    words = {word + str(copy): job for word, job in words.items() for copy in range(3)}
    options = TrainerOptions(Trainer.HSA_PAPER, steps=150)
    with workers(address, 1):
        wait_until(lambda: set(run_jobs(os.getpid, [()] * 8)) == {victim.pid, survivor.pid})
        assert list(run_jobs(os.getpid, [()], local=True)) == [os.getpid()]
        remote = train_words(words, FLOOR, options, None, lambda word: victim.kill())
        assert set(run_jobs(os.getpid, [()] * 8)) == {survivor.pid}
    assert essence(remote) == essence(train_words(words, FLOOR, options))


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("lipwire_export.workers.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{address}: no dask scheduler"), workers(address):
            pass
