import re

import pytest

from pdedsl.lowering.source import Function


@pytest.fixture
def plant(monkeypatch):
    """Rewrites the code, but not the comments, of generated functions with a given name before they run."""

    def rewrite(name, pattern, replacement):
        write = Function.__str__

        def faulty(function):
            text = write(function)
            if not re.fullmatch(name, function.name):
                return text
            code = re.sub(r" *#.*", "", text)
            assert re.search(pattern, code), code
            return re.sub(pattern, replacement, code, count=1)

        monkeypatch.setattr(Function, "__str__", faulty)

    return rewrite
