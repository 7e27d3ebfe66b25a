"""A model for Triton's Python backend that runs the `model.onnx` beside it in a default onnxruntime session.

It is copied into a repository as `model.py`. Without a `model.onnx` it answers with zeros, of size 1 where one varies.
"""

import json
import os
import sys
from pathlib import Path

sys.path[:0] = os.environ["MODEL_PYTHONPATH"].split(os.pathsep)

import numpy as np  # noqa: E402
import triton_python_backend_utils as triton  # noqa: E402


class TritonPythonModel:
    def initialize(self, arguments):
        self._config = json.loads(arguments["model_config"])
        self._session = None
        path = Path(__file__).with_name("model.onnx")
        if path.exists():
            import onnxruntime

            self._session = onnxruntime.InferenceSession(path)

    def execute(self, requests):
        return [self._answer(request) for request in requests]

    def _answer(self, request):
        feed = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        try:
            arrays = self._run(feed) if self._session else self._zeros(feed)
        except Exception as error:
            return triton.InferenceResponse(error=triton.TritonError(str(error)))
        return triton.InferenceResponse([triton.Tensor(name, np.atleast_1d(array)) for name, array in arrays.items()])

    def _run(self, feed):
        for declared in self._session.get_inputs():
            if declared.shape == [] and declared.name in feed and feed[declared.name].shape == (1,):
                feed[declared.name] = feed[declared.name].reshape(())  # as Triton's onnxruntime backend does
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, feed), strict=True))

    def _zeros(self, feed):
        batch = [len(next(iter(feed.values())))] if self._config["max_batch_size"] else []
        return {
            output["name"]: np.zeros(
                batch + [abs(size) for size in output.get("reshape", {}).get("shape", output["dims"])],
                triton.triton_string_to_numpy(output["data_type"]),
            )
            for output in self._config["output"]
        }
