"""A search and a quota under real gVisor, with the simulator as the card."""

import getpass
import json
import sys

import pytest
from gvisor import in_gvisor
from harness import MIB, ROOT

pytestmark = pytest.mark.sim_only("the sandbox is given no GPU")


def script(gpu, text):
    names = dict(BSGUARD=gpu.build / "bsguard", BUILD=gpu.build)
    result = in_gvisor(gpu, "bash", "-euc", f'test "$(uname -r)" = 4.4.0\n{text}', **names)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_the_answer_of_a_search_runs_and_the_next_size_does_not(gpu):
    search = "--sim t4-16g --limit 2G --headroom 0 --multiple-of 8"
    result = script(
        gpu,
        f"""
        mkdir scratch; export TMPDIR=$PWD/scratch
        batch=$("$BSGUARD" find {search} -- "$BUILD/workloads/convnet" --batch '{{batch}}')
        for size in "$batch" $((batch + 8)); do
            "$BSGUARD" run --sim t4-16g --limit 2G -- "$BUILD/workloads/convnet" --batch "$size" \\
                --steps 20 >/dev/null && echo "$size ran" || echo "$size failed"
        done
        ls scratch | cut -d - -f 2""",
    )
    convnet = [gpu.build / "workloads/convnet", "--batch", "{batch}"]
    outside = gpu.bsguard(
        "find", *search.split(), "--", *convnet, BSGUARD_OVERHEAD=None, TMPDIR=gpu.folder
    )
    batch = int(outside.stdout)
    assert result.stdout == f"{batch} ran\n{batch + 8} failed\nfind\n"  # only the logs are left


def test_a_quota_in_its_default_folder_is_shared_and_outlives_a_killed_member(gpu):
    result = script(
        gpu,
        """
        "$BSGUARD" quota set team 1G
        export BSGUARD_GROUP=team BSGUARD_OVERHEAD=0 LD_LIBRARY_PATH=$BUILD/sim
        member() { exec env LD_PRELOAD="$BUILD/libbsguard.so" "$BUILD/tests/member"; }
        ask() { printf 'device\\nalloc 600\\n' | member | tail -n 1; }
        coproc member
        printf 'device\\nalloc 600\\n' >&"${COPROC[1]}"
        read -r pid <&"${COPROC[0]}"; read -r _ <&"${COPROC[0]}"; read -r first <&"${COPROC[0]}"
        beside=$(ask)
        "$BSGUARD" quota remove team && exit 1
        "$BSGUARD" quota list --json -
        kill -KILL "$pid"; wait
        echo "$first $beside $(ask)" >&2
        "$BSGUARD" quota remove team""",
    )
    (group,) = json.loads(result.stdout)["groups"]
    assert group["devices"][0]["used_bytes"] == 600 * MIB
    assert "\n0 2 0\n" in result.stderr


def test_a_trace_and_an_unguarded_descendant_are_seen(gpu):
    result = script(
        gpu,
        """
        export LD_LIBRARY_PATH=$BUILD/sim
        "$BSGUARD" run --trace trace -- sh -c '"$BUILD/tests/planted" careful
            { echo device; until grep -q unguarded said; do sleep 0.05; done; } |
                env -u LD_PRELOAD "$BUILD/tests/member"' >/dev/null 2>said
        cat said >&2
        "$BSGUARD" report trace --json -""",
    )
    assert json.loads(result.stdout)["peak"]["sites"][0]["function"]
    assert result.stderr.count("uses the GPU unguarded") == 1


def test_trials_start_warm_and_side_by_side(gpu):
    chosen = "done_by_the_first or starts_cuda or orphans or search_is_ended or side_by_side"
    tests = [ROOT / f"tests/cli/test_find_{name}.py" for name in ("warm", "jobs")]
    pytest_there = [sys.executable, "-m", "pytest", "-q", "--no-skips", f"--build={gpu.build}"]
    result = in_gvisor(gpu, *pytest_there, "-k", chosen, *tests)
    assert result.returncode == 0 and " passed" in result.stdout, result.stdout


def test_what_differs_in_its_file_systems_and_namespaces_misleads_nothing(gpu):
    """It follows a symlink despite O_NOFOLLOW, and a namespace has a new inode at each look."""
    chosen = ["test_survivors.py", "test_users.py::test_a_symlink_in_the_folders_place_is_refused"]
    tests = [ROOT / "tests/shim" / name for name in chosen]
    result = in_gvisor(
        gpu, sys.executable, "-m", "pytest", "-q", "--no-skips", f"--build={gpu.build}", *tests
    )
    assert result.returncode == 0 and " passed" in result.stdout, result.stdout


def test_a_pytest_in_the_sandbox_leaves_the_folders_of_earlier_runs_alone(gpu):
    earlier = gpu.folder / f"tmp/pytest-of-{getpass.getuser()}"
    for number in range(5):
        (earlier / f"pytest-{number}").mkdir(parents=True)
    (gpu.folder / "test_one.py").write_text("def test_one(tmp_path): assert tmp_path.is_dir()\n")
    there = ["sh", "-ec", '"$0" -m pytest -q test_one.py >&2; ls "$1"', sys.executable, earlier]
    result = in_gvisor(gpu, *there, TMPDIR=earlier.parent)
    assert result.stdout.split() == [f"pytest-{number}" for number in range(5)], result.stderr
