"""The errors that users' input can cause. Anything else that is raised is a bug."""


class InputError(ValueError):
    """Input that cannot be read. It says where: by line and column (from 1), or by JSON path."""

    def __init__(
        self, message: str, line: int | None = None, column: int | None = None, path: str | None = None
    ) -> None:
        super().__init__(message, line, column, path)
        self.message, self.line, self.column, self.path = message, line, column, path

    def __str__(self) -> str:
        place = [self.path, self.line and f"line {self.line}", self.column and f"column {self.column}"]
        where = ", ".join(part for part in place if part)
        return f"{where}: {self.message}" if where else self.message


class LimitError(InputError):
    """Input past a stated limit."""


class MismatchError(InputError):
    """Stages that do not fit together, or a declared output that is not the inferred one."""
