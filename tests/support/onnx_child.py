"""The process in which the judge's onnxruntime sessions live, since a kernel can crash or never end."""

import resource
import signal
import sys
from multiprocessing.connection import Connection

import onnxruntime as ort

KEPT_SESSIONS = 4
MAX_MEMORY = 8 << 30  # an absurd request fails, and does not take the machine down


def open_session(source, as_written):
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    if as_written:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = options.enable_mem_pattern = False
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


class Sessions:
    def __init__(self):
        self._open = {}

    def load(self, key, source, as_written):
        session = self._open[key] = open_session(source, as_written)
        if len(self._open) > KEPT_SESSIONS:
            del self._open[next(iter(self._open))]
        inputs, initializers = session.get_inputs(), session.get_overridable_initializers()
        return [[(each.name, each.type, each.shape) for each in group] for group in (inputs, initializers)]

    def run(self, key, feed):
        """None if the session is no longer here."""
        if key not in self._open:
            return None
        session = self._open[key]
        return dict(zip([info.name for info in session.get_outputs()], session.run(None, feed), strict=True))


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ort.set_default_logger_severity(4)
    connection, sessions = Connection(int(sys.argv[1])), Sessions()
    while True:
        try:
            method, arguments, seconds = connection.recv()
        except EOFError:
            return
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            answer = getattr(sessions, method)(*arguments), None
        except Exception as error:  # onnxruntime's errors share no other base class
            answer = None, str(error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(answer)


if __name__ == "__main__":
    main()
