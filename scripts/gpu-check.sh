#!/usr/bin/env bash
# Checks a prebuilt bsguard on a real GPU, with no network and in under five minutes.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: scripts/gpu-check.sh [--rehearse] [--build DIR] [-- PYTEST-ARGUMENT...]
Prints how this driver behaves, runs the end-to-end tests on the GPU and, where Python has
PyTorch, compares the simulator with the card. 'make gpu-bundle' prepares the build folder.

  --rehearse    do the same on the simulator, which says nothing about hardware
  --build DIR   the build folder (default: build/)
  -- ...        give pytest these arguments, in place of the usual choice of tests

PYTHON names the interpreter (default: python3). CHECK_SECONDS is the time allowed (285).
EOF
}

fail() {
    echo "gpu-check: $*" >&2
    exit 125
}

root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build gpu=real where='on the GPU' sim=() python=${PYTHON:-python3}
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --rehearse) gpu=sim where='REHEARSED ON THE SIMULATOR, not on a GPU' sim=(--sim a100-40g) ;;
    --build) build=$(realpath -m "${2:?--build needs a folder}") && shift ;;
    --) shift && break ;;
    *) fail "unknown argument '$1'; try --help" ;;
    esac
    shift
done
cd "$root"
[ -x "$build/tests/probe_bare" ] || fail "$build is not complete; run 'make gpu-bundle' first"

if [ -d "$build/bundle" ]; then
    export PYTHONPATH=$build/bundle/python${PYTHONPATH:+:$PYTHONPATH}
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$build/bundle/lib
elif [ -z "${PYTHON:-}" ] && [ -x .deps/venv/bin/python ]; then
    python=.deps/venv/bin/python
fi
export PYTHONDONTWRITEBYTECODE=1
"$python" -c 'import pytest, pytest_timeout' || fail "$python has no pytest; run 'make gpu-bundle'"

# The toolkit that the workloads were linked against may be elsewhere here, or only in a wheel.
lacks_cuda() { [[ $(ldd "$build/workloads/mlp") == *'not found'* ]]; }
if [ $gpu = real ] && lacks_cuda; then
    wheels=$("$python" -c 'import glob, sys
print(":".join(d for p in sys.path for d in glob.glob(p + "/nvidia/*/lib")))')
    for folder in /usr/local/cuda*/lib64 ${wheels:+"$wheels"}; do
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
    done
    ! lacks_cuda || fail "put these on LD_LIBRARY_PATH:$(ldd "$build/workloads/mlp" |
        awk '/not found/ { printf " %s", $1 }')"
fi

deadline=$((SECONDS + ${CHECK_SECONDS:-285})) results=() failed=0
unset may_stop
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# stage TITLE MOST-SECONDS COMMAND...
# With may_stop set, running out of time is no failure unless a test has failed by then.
stage() {
    local seconds=$((deadline - SECONDS)) started=$SECONDS status=0 verdict=passed
    seconds=$((seconds < $2 ? seconds : $2))
    printf '\n== %s (%s)\n' "$1" "$where"
    # SIGINT makes pytest report what it has finished.
    timeout --foreground --signal INT --kill-after 5 $((seconds > 0 ? seconds : 1)) "${@:3}" |
        tee "$log" || status=$?
    if [ $status = 124 ] && [ -n "${may_stop:-}" ] && ! grep -Eq '^(FAILED|ERROR) ' "$log"; then
        verdict='NOT FINISHED, with no failure so far; raise CHECK_SECONDS to run them all'
    elif [ $status = 124 ] || [ $status = 137 ]; then
        verdict='FAILED: out of time' failed=1
    elif [ $status != 0 ]; then
        verdict="FAILED: exit $status" failed=1
    fi
    results+=("$1: $verdict ($((SECONDS - started)) s)")
}

stage doctor 30 "$build/bsguard" doctor "${sim[@]}"
[ $failed = 0 ] || fail "the guard does not work here, so nothing else was tried"

bare=(env)
[ $gpu = real ] || bare+=("LD_LIBRARY_PATH=$build/sim")
stage 'driver, unguarded' 20 "${bare[@]}" "$build/tests/probe_bare"
stage 'runtime, under a 4 GiB limit' 20 \
    "$build/bsguard" run "${sim[@]}" --limit 4G --log-level quiet -- "$build/tests/probe_guarded"

# Each process takes up to a second to start on a real card, and the whole suite starts well over a
# thousand. So the tests that depend most on the driver go first, and the rest get the time left.
first=(tests/e2e/test_{limits,lifetimes,overhead,clients,sim_runtime,workloads,reserve}.py
    tests/e2e/test_{inject,guest,api,threads,warn}.py)
pytest=("$python" -m pytest -q --tb=short --build="$build" --gpu="$gpu")
[ $# -eq 0 ] || first=("$@")
stage 'end-to-end tests of the driver' "$deadline" "${pytest[@]}" "${first[@]}"

if "$python" -c 'import importlib.util as u; raise SystemExit(not u.find_spec("torch"))'; then
    may_stop=1 stage 'PyTorch, simulated against real' "$deadline" \
        "$python" -u bench/compare_sim.py --build "$build" ${sim:+--rehearse}
else
    results+=("PyTorch, simulated against real: skipped, because $python has no PyTorch")
fi

[ $# -gt 0 ] ||
    may_stop=1 stage 'other end-to-end tests' "$deadline" "${pytest[@]}" "${first[@]/#/--ignore=}"

printf '\n== Summary (%s)\n' "$where"
printf '%s\n' "${results[@]}"
exit $failed
