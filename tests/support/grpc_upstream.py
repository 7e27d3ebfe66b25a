"""A stand-in gRPC model server that records what reaches it, and misbehaves as a call's `x-do` metadata says."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from tritonclient.grpc.service_pb2 import ModelInferRequest

SERVICE = "inference.GRPCInferenceService"
INFER, STREAM_INFER = f"/{SERVICE}/ModelInfer", f"/{SERVICE}/ModelStreamInfer"
ANSWER = b"\x12\x00"
UNLIMITED = [("grpc.max_receive_message_length", -1)]


def infer_request(samples, **fields):
    """For `audio_contract`."""
    shape = [1, 2, samples]
    inputs, raw = [{"name": "x", "datatype": "FP32", "shape": shape}], [bytes(4 * math.prod(shape))]
    return ModelInferRequest(
        **{"model_name": "audio"} | fields, inputs=inputs, raw_input_contents=raw
    ).SerializeToString()


class GrpcUpstream:
    def __init__(self, *interceptors):
        self.seen, self.calls, self.cancelled = [], [], 0
        self.released = threading.Event()  # lets the held requests be answered
        methods = {name: grpc.unary_unary_rpc_method_handler(self._answer) for name in ("ModelInfer", "LogSettings")}
        methods["ServerReady"] = grpc.unary_unary_rpc_method_handler(lambda *_: b"\x08\x01")
        methods["ModelStreamInfer"] = grpc.stream_stream_rpc_method_handler(
            lambda messages, context: (self._answer(message, context) for message in messages)
        )
        handlers = [grpc.method_handlers_generic_handler(SERVICE, methods)]
        self._server = grpc.server(ThreadPoolExecutor(16), handlers, interceptors, UNLIMITED)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def _answer(self, message, context):
        metadata = dict(context.invocation_metadata())
        self.calls.append((metadata, context.time_remaining()))
        self.seen.append(message)
        action = metadata.get("x-do")
        while action == "hold" and not self.released.wait(0.02):
            if not context.is_active():
                self.cancelled += 1
                break
        if action in ("label", "fail"):
            context.send_initial_metadata([("first", "1")])
            context.set_trailing_metadata([("last-bin", b"\0\xff"), ("last-bin", b"2")])
        if action == "fail":
            context.abort(grpc.StatusCode.DATA_LOSS, "ça va mal")
        return bytes(30 << 20) if action == "flood" else ANSWER
