"""The text of a model or a table."""

import webencodings


def decoded(content: bytes) -> str:
    """UTF-8, or UTF-16 with its byte-order mark. A stray byte becomes U+FFFD, which does no harm in a comment."""
    return webencodings.decode(content, "utf-8", errors="replace")[0]
