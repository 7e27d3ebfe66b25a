"""KServe's own server, running an ONNX model on onnxruntime: `python kserve_server.py MODEL.onnx --port N`.

`GET /seen` tells how many inference requests arrived. With `--contract FILE`, our middleware runs inside it.
"""

import argparse

import kserve
import onnxruntime
import uvicorn
from kserve.model_server import app
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer


class OnnxModel(kserve.Model):
    def __init__(self, path):
        super().__init__("masked")
        self._session = onnxruntime.InferenceSession(path)
        self.ready = True

    async def predict(self, payload, headers=None, response_headers=None):
        [y] = self._session.run(None, {tensor.name: tensor.as_numpy() for tensor in payload.inputs})
        output = kserve.InferOutput("y", list(y.shape), "FP32")
        output.set_data_from_numpy(y, binary_data=payload.use_binary_outputs)
        return kserve.InferResponse(
            "1",
            self.name,
            [output],
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


def count_posts(app, seen):
    async def counting(scope, receive, send):
        seen[0] += scope.get("method") == "POST"
        await app(scope, receive, send)

    return counting


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("--contract")
    parser.add_argument("--port", type=int)
    options = parser.parse_args()

    models = kserve.ModelRepository()
    models.update(OnnxModel(options.model))
    # `ModelServer.start` would listen on every interface.
    RESTServer("kserve.model_server:app", DataPlane(models), ModelRepositoryExtension(models), 0).create_application()
    seen = [0]
    app.get("/seen")(lambda: seen[0])
    app.add_middleware(count_posts, seen)
    if options.contract:
        from shapegate.app.gate import AdmissionMiddleware
        from shapegate.guards.contracts import Contract

        contracts = {"masked": Contract.load(options.contract)}
        app.add_middleware(AdmissionMiddleware, contracts=contracts, pass_paths=["/seen"])
    uvicorn.run(app, host="127.0.0.1", port=options.port, log_level="warning")


if __name__ == "__main__":
    main()
