"""The adapters without their packages."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("extra", ["pipecat", "livekit"])
def test_a_missing_package_names_the_extra(extra):
    program = f"import sys; sys.modules['{extra}'] = None; import streamseg.integrations.{extra}"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60).stderr
    assert error.splitlines()[-1].endswith(f"`{extra}` extra: pip install '.[{extra}]' in its checkout")
    assert error.count("Traceback") == 1
