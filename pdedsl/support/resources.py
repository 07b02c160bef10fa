"""The package's own files. Grammars and bundled models are inside it in a wheel, and beside it in a checkout."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled_folder(name: str) -> Path:
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_folder("models").glob("*.pde"))}


@cache
def code_digest() -> str:
    """Tells apart the commits that share a version number. Blind to line ends, and to where the package is."""
    sources = sorted(_PACKAGE.rglob("*.py"), key=Path.as_posix) + sorted(bundled_folder("grammars").glob("*.lark"))
    digest = hashlib.sha256()
    for path in filter(Path.is_file, sources):  # an editor's lock is a link that leads nowhere
        digest.update(hashlib.sha256(b"\n".join([path.name.encode(), *path.read_bytes().splitlines()])).digest())
    return digest.hexdigest()
