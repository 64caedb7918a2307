"""Writing to stdout and stderr, either of which may be closed or full."""

import contextlib
import errno
import os
import sys
from typing import TextIO


def _write_text(stream: TextIO | None, text: str) -> None:
    if stream is None:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes an open stream again at exit, where a failure sets the status to 120.
        with contextlib.suppress(OSError):
            stream.close()
        raise


def write_stdout(text: str) -> None:
    """Write and flush ``text``, or raise an ``OSError`` that names stdout."""
    try:
        _write_text(sys.stdout, text)
    except OSError as error:
        raise OSError(f"stdout cannot be written: {error.strerror}") from None


def write_stderr(text: str) -> None:
    """Write and flush ``text`` if possible. The exit status reports an error in any case."""
    with contextlib.suppress(OSError, ValueError):
        _write_text(sys.stderr, text)
