"""Reads a `config.pbtxt`. Fields that play no part in a request's form are skipped, so newer ones do no harm."""

import re
from difflib import get_close_matches

from google.protobuf import json_format, text_format

from ...guards import InputError
from .config import ModelConfig
from .schemas import message_classes

_TYPES = "INVALID BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64 STRING BF16"
_CONFIG = message_classes(
    {
        "Config": """platform=2:string backend=17:string max_batch_size=4:int32 input=5:[Tensor] output=6:[Tensor]
            version_policy=3:Policy default_model_filename=8:string sequence_batching=13:Sequence
            ensemble_scheduling=15:Ensemble model_transaction_policy=19:Transactions batch_input=20:[BatchInput]""",
        "Tensor": """name=1:string data_type=2:DataType dims=4:[int64] reshape=5:Reshape is_shape_tensor=6:bool
            allow_ragged_batch=7:bool optional=8:bool""",
        "Reshape": "shape=1:[int64]",
        "Policy": "latest=1:Latest all=2:All specific=3:Specific",
        "Latest": "num_versions=1:uint32",
        "All": "",
        "Specific": "versions=1:[int64]",
        "Sequence": "control_input=2:[Control] state=5:[State]",
        "Control": "name=1:string",
        "State": "input_name=1:string dims=4:[int64]",
        "Ensemble": "step=1:[Step]",
        "Step": "model_name=1:string model_version=2:int64 input_map=3:{string} output_map=4:{string}",
        "Transactions": "decoupled=1:bool",
        "BatchInput": "target_name=2:[string]",
    },
    {"DataType": [f"TYPE_{name}" for name in _TYPES.split()]},
)["Config"]
# A string, a comment, or a field's name with what follows it.
_TOKEN = re.compile(r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|#.*+|(\w++)(?: ?(?=(?:\s|#.*+)*+([\[{:])))?""")
# Skipping one of these, if it is misspelled, would change the contract. No other field of Triton's resembles them.
_DECISIVE = ("max_batch_size", "reshape", "optional", "version_policy", "sequence_batching", "ensemble_scheduling")


def read_config(text: str) -> ModelConfig:
    try:
        message = text_format.Parse(_TOKEN.sub(_prepared, text), _CONFIG(), allow_unknown_field=True)
    except text_format.ParseError as error:
        reason = str(error).split(" : ", 1)[-1].rpartition("': ")[2]
        raise InputError(f"this is no Triton config: {reason[:200]}", error.GetLine(), error.GetColumn()) from None
    except RecursionError:
        raise InputError("the config is nested too deeply") from None
    return ModelConfig.from_json(json_format.MessageToDict(message, preserving_proto_field_name=True))


def _prepared(token: re.Match[str]) -> str:
    name, opening = token.groups()
    if opening and name not in _DECISIVE and (meant := get_close_matches(name[:40].lower(), _DECISIVE, 1, 0.85)):
        line = token.string.count("\n", 0, token.start()) + 1
        raise InputError(f"a Triton config has no field {name[:40]}; is {meant[0]} meant?", line)
    return f"{name}:" if opening == "[" else token[0]  # Python's parser can skip a list only after a colon
