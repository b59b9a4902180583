"""Size checks for the intrinsics, which numba's own bounds checks cannot see into."""

from typing import Any


def refuse_if(context: Any, builder: Any, condition: Any, message: str) -> None:
    """Generate code that raises IndexError."""
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, IndexError, (message,))
