#!/usr/bin/env bash
# Checks a prebuilt bsguard on a real GPU, with no network, in stages of at most nine minutes.
set -euo pipefail

STAGES=(doctor driver find rules frameworks smi peaks tests searches rest)

usage() {
    cat <<'EOF'
Usage: scripts/gpu-check.sh [--rehearse] [--build DIR] [--record FILE] [STAGE...] [-- PYTEST-ARGUMENT...]
Checks bsguard on this machine's GPU, the most telling things first, and records what the card did.
'make gpu-bundle' prepares the build folder. With no STAGE, all run in this order:

  doctor      whether the guard works here; it always runs
  driver      how the driver behaves where NVIDIA documents nothing
  find        a search on ResNet-50, whose answer is then run
  rules       the simulator's own rules, put to the card
  frameworks  JAX and CuPy under a limit
  smi         nvidia-smi under a limit
  peaks       PyTorch's peaks on the card against the simulator's
  tests       the end-to-end tests that depend most on the driver
  searches    those of find and torture
  rest        all the others

  --rehearse     do the same on the simulator, which says nothing about hardware
  --build DIR    the build folder (default: build/)
  --record FILE  the JSON file to add to (default: card.json, or rehearsal.json, in the build folder)
  -- ...         give pytest these arguments in 'tests'; with no STAGE, only 'driver' runs before it

PYTHON names the interpreter (default: python3). CHECK_SECONDS is each stage's time (540).
EOF
}

fail() {
    echo "gpu-check: $*" >&2
    exit 125
}

root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build gpu=real where='on the GPU' sim=() python=${PYTHON:-python3}
record='' chosen=()
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --rehearse) gpu=sim where='REHEARSED ON THE SIMULATOR, not on a GPU' sim=(--sim a100-40g) ;;
    --build) build=$(realpath -m "${2:?--build needs a folder}") && shift ;;
    --record) record=$(realpath -m "${2:?--record needs a file}") && shift ;;
    --) shift && break ;;
    *)
        [[ " ${STAGES[*]} " == *" $1 "* ]] || fail "unknown argument '$1'; try --help"
        chosen+=("$1")
        ;;
    esac
    shift
done
[ ${#chosen[@]} -gt 0 ] || [ $# -eq 0 ] || chosen=(driver tests)
[ ${#chosen[@]} -gt 0 ] || chosen=("${STAGES[@]}")
[ -n "$record" ] || [ $gpu = sim ] || record=$build/card.json
[ -n "$record" ] || { record=$build/rehearsal.json && rm -f "$record"; }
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

places=(--build "$build" --record "$record" ${sim:+--rehearse})
recorder=("$python" -u bench/card_record.py "${places[@]}")
pytest=("$python" -m pytest -q --tb=short -rfEs --build="$build" --gpu="$gpu")
results=() failed=0
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# run COMMAND... Sets `verdict`. Running out of time fails a stage unless may_stop is set.
run() {
    local status=0
    # SIGINT makes pytest report what it has finished.
    timeout --foreground --signal INT --kill-after 5 "${CHECK_SECONDS:-540}" "$@" 2>&1 |
        tee "$log" || status=$?
    if [ $status = 124 ] && [ -n "$may_stop" ] && ! grep -Eq '^(FAILED|ERROR) ' "$log"; then
        verdict='NOT FINISHED, with no failure so far; raise CHECK_SECONDS to run them all'
    elif [ $status = 124 ] || [ $status = 137 ]; then
        verdict='FAILED: out of time' failed=1
    elif [ $status != 0 ]; then
        verdict="FAILED: exit $status" failed=1
    elif tail -n 1 "$log" | grep -Eq '^[0-9]+ skipped'; then
        verdict='skipped, for the reasons above'
    else
        verdict=passed
    fi
}

with_torch() {
    if "$python" -c 'import importlib.util as u; raise SystemExit(not u.find_spec("torchvision"))'; then
        run "$@"
    else
        verdict="skipped, because $python has no PyTorch and torchvision"
    fi
}

# Each process takes up to a second to start on a real card, and the suite starts well over a
# thousand. So the tests that depend most on the driver go first, and the others may not finish.
first=(tests/shim/test_{limits,lifetimes,overhead,handles,clients,reserve,inject,guest,api}.py
    tests/shim/test_{threads,warn,nvidia_libcuda}.py tests/sim/test_sim_runtime.py
    tests/cli/test_workloads.py)
searches=(tests/cli/test_{find,find_warm,find_steps,find_trials,torture}.py)
apart=("${first[@]}" "${searches[@]}" tests/shim/test_{frameworks,smi}.py
    tests/sim/test_sim_rules.py)
[ $# -eq 0 ] || first=("$@")

stage() {
    local started=$SECONDS may_stop='' verdict failures
    printf '\n== %s (%s)\n' "$1" "$where"
    : >"$log"
    case $1 in
    doctor)
        run "$build/bsguard" doctor "${sim[@]}"
        [ $failed = 0 ] || fail "the guard does not work here, so nothing else was tried"
        "${recorder[@]}" begin || fail "nothing can be recorded, so nothing else was tried"
        ;;
    driver) run "${recorder[@]}" driver ;;
    find) with_torch "${recorder[@]}" find ;;
    rules) run "${pytest[@]}" tests/sim/test_sim_rules.py ;;
    frameworks | smi) run "${pytest[@]}" "tests/shim/test_$1.py" ;;
    peaks) with_torch "$python" -u bench/compare_sim.py "${places[@]}" ;;
    tests) run "${pytest[@]}" "${first[@]}" ;;
    searches) may_stop=1 && run "${pytest[@]}" "${searches[@]}" ;;
    rest) may_stop=1 && run "${pytest[@]}" tests/{shim,cli,sim} "${apart[@]/#/--ignore=}" ;;
    esac
    mapfile -t failures < <(awk '/^(FAILED|ERROR) / && n++ < 50 { print $2 }' "$log")
    "${recorder[@]}" verdict "$1" "$verdict" "${failures[@]}"
    results+=("$1: $verdict ($((SECONDS - started)) s)")
}

for name in "${STAGES[@]}"; do
    [[ " doctor ${chosen[*]} " != *" $name "* ]] || stage "$name"
done

printf '\n== Summary (%s)\n' "$where"
printf '%s\n' "${results[@]}"
echo "The record is $record."
[ $gpu = sim ] || echo "Commit it under tests/cards/, and the tests will hold the simulator to it."
exit $failed
