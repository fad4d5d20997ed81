import subprocess
import sys

import pytest

# The thread gets its turn only when the main one blocks. interrupt_main then marks a signal as
# having arrived without ending the wait, which is the state that the race leaves.
PROGRAM = """
import _thread, queue, signal, sys
from outrider.base import waiting
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)
try:
    _thread.start_new_thread(_thread.interrupt_main, ())
    waiting.{}
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("wait", ["typed_line()", "next_from(queue.SimpleQueue())"])
def test_a_signal_that_did_not_end_the_wait_is_noticed(wait):
    command = [sys.executable, "-c", PROGRAM.format(wait)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
