"""The two kinds of GraphQL error: top-level `errors`, and the `userErrors` of a mutation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

Json = dict[str, Any]
FieldPath = Sequence[str | int]


class ApiError(Exception):
    """An element of the top-level `errors` of a response."""

    def __init__(
        self, message: str, code: str | None = None, path: FieldPath = (), **extensions: Any
    ) -> None:
        super().__init__(message)
        self.code = code
        self.path = path
        self.extensions = extensions

    def to_json(self) -> Json:
        """Return the error as it appears in a response body."""
        error: Json = {"message": str(self)}
        if self.path:
            error["path"] = list(self.path)
        if self.code:
            error["extensions"] = {"code": self.code, **self.extensions}
        return error


class UserError(Exception):
    """An element of the `userErrors` of a mutation. A mutation that raises one has written nothing."""

    def __init__(self, message: str, path: FieldPath = (), code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = [str(part) for part in path] or None
        self.code = code


@contextmanager
def assign_error_code(code: str, replacing: Sequence[str] = ()) -> Iterator[None]:
    """Set `code` on a `UserError` raised in the block, if it has no code or one listed in `replacing`.

    Mutations share their validation functions, but each has its own enum of error codes.
    """
    try:
        yield
    except UserError as error:
        if error.code in (None, *replacing):
            error.code = code
        raise


def build_access_denied_error(field_name: str, scope: str) -> ApiError:
    """Return the error for reading `field_name` without the access scope `scope`."""
    required_access = f"`{scope}` access scope."
    message = f"Access denied for {field_name} field. Required access: {required_access}"
    return ApiError(message, "ACCESS_DENIED", requiredAccess=required_access)
