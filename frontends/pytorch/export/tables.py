"""The least and greatest values of an archive's own integer tensors, such as a buffer of positions."""

import array
import json
import sys
import zipfile

Extremes = dict[str, tuple[int, int]]

_MAX_BYTES = 16 << 20  # in all; a tensor past that has unknown values
_TYPE_CODES = {4: "i", 5: "q"}  # of int32 and int64


class IntegerTables:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._room = archive, _MAX_BYTES

    def extremes(self, graph_path: str) -> Extremes:
        """By each tensor's name in the module. They are those of its whole storage."""
        root, _, model = graph_path.removesuffix(".json").rpartition("models/")
        found: Extremes = {}
        if self._read(f"{root}byteorder") != sys.byteorder.encode():
            return found
        for kind in ("weights", "constants"):
            try:
                config = json.loads(self._read(f"{root}data/{kind}/{model}_{kind}_config.json"))["config"]
                for name, stored in config.items():
                    code = not stored["use_pickle"] and _TYPE_CODES.get(stored["tensor_meta"]["dtype"])
                    if code and (numbers := array.array(code, self._read(f"{root}data/{kind}/{stored['path_name']}"))):
                        found[name] = min(numbers), max(numbers)
            except (ValueError, LookupError, TypeError, AttributeError):  # older releases pickle them all
                continue
        return found

    def _read(self, path: str) -> bytes:
        try:
            size = self._archive.getinfo(path).file_size
        except KeyError:
            return b""
        if size > self._room:
            return b""
        self._room -= size
        with self._archive.open(path) as file:
            return file.read(size)
