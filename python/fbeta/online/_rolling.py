"""Keeping River's ``Rolling`` consistent with its metric when the metric rejects a sample."""

import sys

from .._libraries import is_instance_of


def restore_rolling_window(caller_depth: int = 1) -> None:
    """Undo the ``revert`` of the ``Rolling`` that called ``update``, if there is one.

    A full ``Rolling`` reverts its oldest sample, calls ``update``, and only then evicts that
    sample. If ``update`` raises, the sample would stay in the window and be reverted twice. It is
    counted again here, which leaves the window and the metric as they were before the call.

    Args:
        caller_depth: The number of stack frames between this function and ``Rolling.update``.
    """
    frame = sys._getframe(caller_depth)
    if frame.f_code.co_qualname != "Rolling.update":
        return
    rolling = frame.f_locals["self"]
    if (
        is_instance_of(rolling, "river.utils", "Rolling")
        and len(rolling.window) == rolling.window_size
    ):
        arguments, keyword_arguments = rolling.window[0]
        rolling.obj.update(*arguments, **keyword_arguments)
