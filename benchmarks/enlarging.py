"""Makes a larger trace out of copies of a corpus trace."""

import re

_CONSTANT = re.compile(r"^\((?:declare-const (\S+)|define-fun (\S+) \(\)) ", re.MULTILINE)
_SHARED_LINE = re.compile(r"^\((?:set-option|set-logic|check-sat|get-|define-fun \S+ \(\().*\n?", re.MULTILINE)
_OPERAND = re.compile(r"(?<![(\w:])[A-Za-z_]\w*")
_OUTPUT = re.compile(r"output(\d+)(_.*)")


def enlarged(text: str, copies: int) -> str:
    """Each copy has its own symbols. All have the same first size, so the whole is one connected problem."""
    body = _SHARED_LINE.sub("", text)
    names = [declared or defined for declared, defined in _CONSTANT.findall(body)]
    batch = next(name for name in names if name.endswith("_size0"))
    parts = [line for line in _SHARED_LINE.findall(text) if line.startswith("(define-fun")]
    for copy in range(copies):
        renamed = {name: _renamed(name, copy, copies) for name in names}
        parts.append(_OPERAND.sub(lambda word, renamed=renamed: renamed.get(word[0], word[0]), body))
        if copy:
            parts.append(f"(assert (= {renamed[batch]} {_renamed(batch, 0, copies)}))")
    return "\n".join(parts)


def _renamed(name: str, copy: int, copies: int) -> str:
    output = _OUTPUT.fullmatch(name)
    return f"output{int(output[1]) * copies + copy}{output[2]}" if output else f"copy{copy}_{name}"
