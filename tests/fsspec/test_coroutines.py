"""Coroutines that begin together may end together, but none depends on another."""

import asyncio
import threading

import fsspec
import pytest

from tffs.fsspec import coroutines


class Calls(coroutines.Coroutines):
    """A filesystem on which `cat_file(f)` is `f()`."""

    def cat_file(self, function):
        return function()


def run(work):
    return asyncio.run(asyncio.wait_for(work(), 30))


@pytest.fixture
def endless_waves(monkeypatch):
    monkeypatch.setattr(coroutines, "_WAVE_SECONDS", 3600)


def test_a_quick_call_does_not_wait_for_a_stuck_one():
    fs, release = Calls(), threading.Event()

    async def work():
        stuck = asyncio.ensure_future(fs._cat_file(release.wait))
        quick = await asyncio.ensure_future(fs._cat_file(lambda: "quick"))
        assert not stuck.done()
        release.set()
        return quick, await stuck

    assert run(work) == ("quick", True)


def test_calls_that_have_all_ended_wait_for_nothing(endless_waves):
    fs = Calls()

    async def work():
        return [await asyncio.gather(fs._cat_file(int), fs._cat_file(str)) for _ in range(300)]

    assert run(work) == [[0, ""]] * 300


@pytest.mark.parametrize("has_one_ended", [False, True])
def test_a_wave_is_extended_only_if_calls_are_ending(endless_waves, has_one_ended):
    fs, release = Calls(), threading.Event()

    async def work():
        functions = int if has_one_ended else release.wait, release.wait
        calls = [asyncio.ensure_future(fs._cat_file(function)) for function in functions]
        await asyncio.sleep(0)
        wave = coroutines._thread.wave
        while has_one_ended and not wave._finished:
            await asyncio.sleep(0.001)
        wave._extend_or_deliver()  # As its deadline would.
        is_open = wave.is_open
        release.set()
        await asyncio.gather(*calls)
        return is_open

    assert run(work) == has_one_ended


def test_one_filesystem_does_not_wait_for_another(endless_waves):
    slow, quick, release = Calls(), Calls(), threading.Event()

    async def work():
        stuck = asyncio.ensure_future(slow._cat_file(release.wait))
        await asyncio.ensure_future(quick._cat_file(int))
        release.set()
        return await stuck

    assert run(work) is True


def test_an_error_or_a_cancellation_touches_only_its_own_call(endless_waves):
    fs, release = Calls(), threading.Event()

    async def work():
        functions = release.wait, lambda: 1 / 0, lambda: "fine"
        calls = [asyncio.ensure_future(fs._cat_file(function)) for function in functions]
        await asyncio.sleep(0)
        calls[0].cancel()
        release.set()
        return await asyncio.gather(*calls, return_exceptions=True)

    assert list(map(type, run(work))) == [asyncio.CancelledError, ZeroDivisionError, str]


def test_a_loop_that_closes_amid_a_call_does_not_block_the_next(endless_waves):
    fs, release = Calls(), threading.Event()

    async def leave():
        await asyncio.wait([asyncio.ensure_future(fs._cat_file(release.wait))], timeout=0.01)

    run(leave)
    assert run(lambda: fs._cat_file(int)) == 0
    release.set()


def test_many_calls_each_get_their_own_result(tmp_path):
    fs = fsspec.filesystem("tffs+file", asynchronous=True)

    async def copy_through(number):
        await fs._pipe_file(f"{tmp_path}/{number}", b"%d" % number)
        return int(await fs._cat_file(f"{tmp_path}/{number}"))

    async def work():
        return await asyncio.gather(*map(copy_through, range(500)))

    assert run(work) == list(range(500))
