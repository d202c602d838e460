"""What happens to TensorFlow when the program ends, after all its exit handlers have run."""

import contextlib
import gc
import sys
import threading
import traceback
from types import ModuleType
from typing import Any

from tffs.abi import shutdown
from tffs.tensorflow import _waits
from tffs.tensorflow.writer import log, open_writers


def quieten() -> None:
    """Let generators and `py_function`s finish the element that they are reading."""
    with contextlib.suppress(ValueError):
        gc.callbacks.remove(_waits.on_collection)
    _waits.begin_exit()
    shutdown.wait_until(_waits.is_idle)


def finish_writers(tf: ModuleType) -> None:
    """On a disk, destructors do this during teardown. No Python filesystem can run by then."""
    if not open_writers:
        return
    # These hold bytes of their own: a queue of events, or the state of a compressor.
    kinds = tf.summary.SummaryWriter, tf.io.TFRecordWriter
    for holder in [thing for thing in gc.get_objects() if issubclass(type(thing), kinds)]:
        try:
            if isinstance(holder, tf.summary.SummaryWriter):
                holder.flush()
            else:
                _close_records(holder)
        except Exception as error:
            log.error("%s could not be finished at exit: %s", type(holder).__name__, error)
    for writer in list(open_writers):
        writer.finish()


def _close_records(writer: Any) -> None:
    """TFRecordWriter has no lock, so closing it under a daemon thread that writes would crash."""
    writer.write = writer.flush = lambda *_: threading.Event().wait()
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    stacks = (frame for top in frames.values() for frame, _ in traceback.walk_stack(top))
    if not any(frame.f_locals.get("self") is writer for frame in stacks):
        writer.close()
