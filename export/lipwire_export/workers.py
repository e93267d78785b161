"""Where jobs run: in processes on this machine, or on a dask.distributed cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from lipwire.errors import InputError

T = TypeVar("T")
CONNECT_SECONDS = 10
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def workers(cluster: str | None = None, jobs: int | None = None) -> Iterator[None]:
    """Within this, `run_jobs` uses the scheduler at `cluster`, or else `jobs` processes (one a core).

    Every job gets one BLAS thread, so that its sums come out the same wherever it runs.
    """
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        # loky replaces a worker whose memory has grown between two jobs. Nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        stack.enter_context(parallel_config("loky", n_jobs=jobs or -1, inner_max_num_threads=1))
        client = stack.enter_context(_connect(cluster)) if cluster else None
        stack.callback(_cluster.reset, _cluster.set(client))
        yield


def run_jobs(
    function: Callable[..., T], argument_list: Iterable[Sequence[Any]], *, local: bool = False
) -> Iterator[T]:
    """`function(*arguments)` for each, in order. Jobs that read this machine's files must be `local`.

    Arguments are drawn only a few jobs ahead. Outside `workers`, jobs run one by one in this process.
    """
    client = _cluster.get()
    if local or client is None:
        # Without max_nbytes, large arrays would arrive as read-only maps here and as arrays on a cluster.
        run = Parallel(return_as="generator", max_nbytes=None)
        yield from run(delayed(function)(*arguments) for arguments in argument_list)
        return
    ahead = 4 * sum(client.nthreads().values())
    pending: deque[Any] = deque()
    for arguments in argument_list:
        # The data travels inside the task, so the scheduler can rerun it when a worker dies. joblib's own
        # dask backend scatters it to a worker instead, and it dies with that worker.
        job = partial(_with_one_thread, function, arguments)
        pending.append(client.submit(job, pure=False))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _with_one_thread(function: Callable[..., T], arguments: Sequence[Any]) -> T:
    threadpool_limits(1)  # never restored: the limit is the process's, and its other jobs rely on it too
    return function(*arguments)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "--cluster needs dask. In a lipwire checkout, run: pip install '.[cluster]'"
        ) from error
    dask: Any = distributed  # it is only partly annotated
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: no dask scheduler answers there. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"{address}: the scheduler has no workers. Run: dask worker {address}"
            ) from error
        yield client
