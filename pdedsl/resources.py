"""Finds the grammars and bundled models: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def bundled_folder(name: str) -> Path:
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_folder("models").glob("*.pde"))}
