"""Run the metric tests in seqeval's sdist against `fbeta.seqeval`."""

import subprocess
import sys
import tarfile

from support import oracles


def test_seqeval_test_suite_passes(tmp_path):
    download = ["download", "--quiet", "--no-deps", "--no-binary", "seqeval", "seqeval==1.2.2"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=tmp_path, check=True)
    with tarfile.open(tmp_path / "seqeval-1.2.2.tar.gz") as sdist:
        sdist.extractall(tmp_path, filter="data")
    # The statistical test starts Perl 20,000 times.
    stdout = oracles.run_in_subprocess(
        """
        import fbeta.seqeval, pytest, seqeval.metrics
        for name in fbeta.seqeval.__all__:
            setattr(seqeval.metrics, name, getattr(fbeta.seqeval, name))
        pytest.main(["-q", "test_metrics.py", "-k", "not statistical"])
        """,
        cwd=tmp_path / "seqeval-1.2.2" / "tests",
    )
    assert " passed" in stdout and "failed" not in stdout and "error" not in stdout, stdout
