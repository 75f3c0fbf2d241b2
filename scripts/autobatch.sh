#!/usr/bin/env bash
# Finds the batch size of the bundled workloads, or of one command, and prints a summary.
set -euo pipefail

usage() {
    cat <<'EOF'
Usage: scripts/autobatch.sh [OPTION...] [WORKLOAD...]
       scripts/autobatch.sh [OPTION...] -- COMMAND ... {batch} ...
Runs 'bsguard find' on mlp, transformer and convnet, or on COMMAND. Uses the GPU if there is one,
and otherwise a simulated one, saying so.

  --sim GPU        use this simulated GPU even if there is a real one
  --reports DIR    keep each search's CSV and HTML page there, as NAME.csv and NAME.html
  --build DIR      where bsguard was built (default: build/)

Other options go to 'bsguard find', each with one value, as in: --limit 8G --multiple-of 8
--output-dir and --resume name a folder that holds one subfolder for each search.
EOF
}

say() { echo "autobatch: $*" >&2; }
fail() {
    say "$@"
    exit 125
}

build=$(dirname "$0")/../build sim='' reports='' logs=() names=() options=() program=()
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --) [ $# -gt 1 ] || fail "no command follows --"; program=("${@:2}"); break ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
    --reserve) options+=("$1") ;;
    --csv | --html | --json) fail "each search has its own $1 file; use --reports DIR" ;;
    --*)
        [ "${2:---}" != -- ] || fail "$1 needs a value"
        case $1 in
        --sim) sim=$2 ;;
        --reports) reports=$2 ;;
        --build) build=$2 ;;
        --output-dir | --resume) logs=("$1" "$2") ;;
        *) options+=("$1" "$2") ;;
        esac
        shift
        ;;
    mlp | transformer | convnet) names+=("$1") ;;
    *) fail "'$1' is not mlp, transformer or convnet; put your own command after --" ;;
    esac
    shift
done
if [ ${#program[@]} -gt 0 ]; then
    [ ${#names[@]} -eq 0 ] || fail "name either workloads or a command, not both"
    names=("${program[0]##*/}")
elif [ ${#names[@]} -eq 0 ]; then
    names=(mlp transformer convnet)
fi
[ -x "$build/bsguard" ] || fail "$build/bsguard is not built; run 'make demo' or 'make'"

if [ -z "$sim" ] && [[ $("$build/bsguard" doctor --json - 2>/dev/null) != *'"uuid"'* ]]; then
    sim=l4-24g
    say "no usable GPU here ('bsguard doctor' says why), so a simulated $sim stands in"
fi
[ -z "$sim" ] || options+=(--sim "$sim")

if [ -z "$reports" ]; then
    reports=$(mktemp -d)
    trap 'rm -rf "$reports"' EXIT
fi
mkdir -p "$reports"

# summarize BATCH CSV: the batch, and the memory and throughput of its last trial.
summarize() {
    awk -F, -v batch="$1" '
        { sub(/\r$/, "") }
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i }
        $column["batch"] == batch {
            peak = $column["peak_bytes"]; speed = $column["samples_per_second"]
        }
        END {
            printf "%9s %9.2f GiB %12s", batch, peak / 2 ^ 30,
                speed == "" ? "-" : sprintf("%.1f", speed)
        }' <"$2"
}

rows=() worst=0
for name in "${names[@]}"; do
    # A workload has allocated everything before its first step, so short runs prove enough.
    trial=(--steps 0 --skip-steps 1 --step-regex '^step ([0-9]+)' "${options[@]}"
        -- "$build/workloads/$name" --batch '{batch}' --steps 5)
    [ ${#program[@]} -eq 0 ] || trial=("${options[@]}" -- "${program[@]}")
    [ ${#logs[@]} -eq 0 ] || trial=("${logs[0]}" "${logs[1]}/$name" "${trial[@]}")
    say "searching $name"
    status=0
    batch=$("$build/bsguard" find --csv "$reports/$name.csv" --html "$reports/$name.html" \
        "${trial[@]}") || status=$?
    case $status in
    0) result=$(summarize "$batch" "$reports/$name.csv") ;;
    1) result='  nothing fits' ;;
    125 | 126 | 127) result='  failed; see above' ;;
    *) exit "$status" ;;
    esac
    rows+=("$(printf '%-12s %s' "$name" "$result")")
    worst=$((status > worst ? status : worst))
    echo >&2
done

printf '%-12s %9s %13s %12s\n' program batch 'peak memory' samples/s
printf '%s\n' "${rows[@]}"
[ -z "$sim" ] || echo "Simulated $sim: kernels do not run, so there is no throughput."
exit "$worst"
