"""Runs `device_cases.py`. A process has one CUDA driver, so a child does that."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import hitcube


def run_cases(**variables):
    cases = Path(__file__).with_name("device_cases.py")
    words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases]
    done = subprocess.run(
        words, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the interpreter needs Linux")
def test_on_the_interpreter(tmp_path):
    run_cases(LD_PRELOAD=os.environ["HITCUBE_INTERPRETER"], PTX_MACHINE_LOG=str(tmp_path / "log"))


def test_on_a_real_gpu():
    if not any(it.backend == "cuda" and not it.unusable for it in hitcube.devices()):
        pytest.skip("there is no CUDA device")
    run_cases()
