import os
import queue
import signal
import sqlite3
import threading
import time

import pytest

from oddspot import UsageError
from oddspot.runtime import Runtime
from oddspot.runtime.workers import beside, cores, in_worker, map_in_order


def uneven(number):
    time.sleep(0.005 * (number % 3 == 0))
    return number


def counting(taken, count=50):
    for number in range(count):
        taken.append(number)
        yield number


def test_work_comes_back_in_order_and_few_items_are_held():
    taken = []
    results = map_in_order(uneven, counting(taken), 3, live=False)
    assert next(results) == 0
    assert len(taken) <= 7
    assert list(results) == list(range(1, 50))


def test_a_lists_items_run_side_by_side():
    all_three = threading.Barrier(3, timeout=10)
    assert sorted(map_in_order(lambda _: all_three.wait(), [0, 1, 2], 3)) == [0, 1, 2]


def test_lone_items_get_every_core():
    def shares_cores(items, **options):
        return list(map_in_order(lambda _: in_worker(), items, 3, **options))

    assert shares_cores([0]) == [False]
    assert shares_cores(counting([], 3)) == [False, False, False]
    assert shares_cores([0, 1, 2], alone=lambda number: number == 1) == [True, False, True]


def test_a_live_source_may_wait_for_each_result_before_it_gives_the_next_item():
    triggers = queue.Queue()
    triggers.put(0)
    for result in map_in_order(uneven, iter(triggers.get_nowait, 5), 3):
        triggers.put(result + 1)
    assert result == 4


@pytest.mark.parametrize("live", [True, False])
def test_a_source_may_be_tied_to_its_thread(live):
    database = sqlite3.connect(":memory:")
    assert list(map_in_order(sum, database.execute("values (1), (2), (3)"), 3, live=live)) == [1, 2, 3]
    database.close()


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("count", [0, 1, 2, 9])
def test_results_come_before_the_error_of_their_source(live, count):
    def unplugged():
        yield from range(count)
        raise OSError("unplugged")

    results = []
    with pytest.raises(OSError, match="unplugged"):
        results.extend(map_in_order(uneven, unplugged(), 3, live=live))
    assert results == list(range(count))


def test_a_live_source_loses_no_item_when_the_consumer_stops():
    source = counting([], 5)
    results = map_in_order(uneven, source, 3)
    assert next(results) == 0
    results.close()
    assert list(source) == [1, 2, 3, 4]


@pytest.mark.parametrize("ending", ["close", "Ctrl-C"])
def test_no_work_goes_on_after_an_early_end(ending, request):
    # A shell has its background jobs ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    taken, threads, stopped = [], set(), threading.Event()

    def work(number):
        threads.add(threading.current_thread())
        if number == 1 and ending == "Ctrl-C":
            stopped.wait(10)
            os.kill(os.getpid(), signal.SIGINT)
        return uneven(number)

    results = map_in_order(work, source := counting(taken), 3, live=False)
    next(results)
    if ending == "close":
        results.close()
    else:
        with pytest.raises(KeyboardInterrupt):
            stopped.set()
            list(results)
        results.close()
    assert not any(thread.is_alive() for thread in threads)
    assert next(source) < 12


@pytest.fixture
def threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    cores.cache_clear()
    yield lambda value: monkeypatch.setenv("ODDSPOT_THREADS", value)
    cores.cache_clear()


@pytest.mark.parametrize(("value", "count"), [("", 6), ("auto", 6), ("AUTO", 6), (" 2 ", 2), ("100000", 6)])
def test_the_thread_count_is_what_was_asked_up_to_the_cores_there_are(threads, value, count):
    threads(value)
    assert cores() == count


@pytest.mark.parametrize("value", ["many", "0", "-1", "1.5", "²"])
def test_a_wrong_thread_count_is_named_before_any_work(threads, value):
    threads(value)
    with pytest.raises(UsageError, match="ODDSPOT_THREADS is auto or a whole number"):
        Runtime()


def test_work_beside_the_caller_goes_on_meanwhile_on_one_core_and_hands_over_its_error():
    caller_went_on = threading.Event()
    outcome = beside(lambda: caller_went_on.wait(30) and in_worker())
    caller_went_on.set()
    assert outcome() is True
    with pytest.raises(ZeroDivisionError):
        beside(lambda: 1 / 0)()


def test_a_worker_starts_no_further_thread_for_it():
    def stays_here(_):
        return Runtime("cpu").beside(threading.get_ident)() == threading.get_ident()

    assert all(map_in_order(stays_here, [1, 2], 2))
