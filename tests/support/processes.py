"""Finding and ending the processes that one test started."""

import os
from contextlib import suppress

import psutil

_TESTS_BEGAN = psutil.Process().create_time()


def processes_under(home):
    """Live processes whose HOME is this test's scratch folder, so that only this test can have started them."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_later = process.pid != os.getpid() and process.create_time() >= _TESTS_BEGAN
            if is_later and process.environ().get("HOME") == str(home):
                found.append(process)
    return found


def end_processes_under(home):
    while processes := processes_under(home):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
