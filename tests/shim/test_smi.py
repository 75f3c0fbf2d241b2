"""nvidia-smi under a limit."""

import pytest
from members import GRANTED, Member

pytestmark = pytest.mark.gpu_only("nvidia-smi comes with the driver")

JOB = {"BSGUARD_JOB": "j", "BSGUARD_LIMIT": "1G"}


def test_a_query_shows_the_jobs_limit_and_use(gpu):
    assert Member(gpu, **JOB).alloc(300) == GRANTED
    query = ["--id=0", "--query-gpu=memory.total,memory.used", "--format=csv,noheader,nounits"]
    assert gpu.run("nvidia-smi", *query, **JOB).stdout.strip() == "1024, 300"


def test_the_usual_table_shows_the_limit(gpu):
    result = gpu.run("nvidia-smi", "--id=0", **JOB)
    assert result.returncode == 0 and " 1024MiB" in result.stdout, result.stdout + result.stderr
