"""A process of ours ends with the one that started it, even if that one was killed."""

import multiprocessing
import os
import threading


def end_with_parent() -> None:
    """For a process that `multiprocessing` started. Its parent is who asked for it, not the fork server."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, name="shapegate-parent", daemon=True).start()
