"""The threads that share a pass."""

import multiprocessing
import time

import pytest

from glmmirt.threads import in_parallel


def squares(count):
    return list(in_parallel(lambda k: k * k, range(count)))


def test_results_keep_their_order_and_work_may_nest():
    assert list(in_parallel(squares, range(30))) == [[k * k for k in range(n)] for n in range(30)]


def test_no_work_goes_on_after_an_error():
    done = []

    def work(k):
        time.sleep(0.01)
        done.append(1 / k)

    with pytest.raises(ZeroDivisionError):
        list(in_parallel(work, range(100)))
    count = len(done)
    time.sleep(0.05)
    assert len(done) == count < 20


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_starts_its_own():
    expected = squares(20)
    child = multiprocessing.get_context("fork").Process(target=squares, args=(20,), daemon=True)
    child.start()
    child.join(20)
    assert (child.exitcode, squares(20)) == (0, expected)
