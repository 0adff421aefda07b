import subprocess
import sys

import pytest

from tests.support.studies import ROOT


@pytest.mark.model
def test_one_round_of_kills_ends_with_the_rows_of_an_undisturbed_run():
    command = [sys.executable, ROOT / "scripts" / "check_kills.py", "--kills", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stderr
    assert all(f"'{phase}'" in result.stdout for phase in ("migration", "commit"))
