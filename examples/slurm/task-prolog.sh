#!/bin/sh
# A Slurm task prolog that turns --gres=shard:N into a GPU memory limit: N shards of a GPU that
# has 8 give N/8 of its memory. A step's tasks on a node share the step's part, and a job's batch
# script and all its steps there share the job's.
#
# Copy it to each node, check `shim` below, and name it in slurm.conf:
#   TaskProlog=/etc/slurm/task-prolog.sh
# Slurm applies the lines that it prints to the task's environment.
set -euf

shim=/usr/local/lib/libbsguard.so
# Leave this empty to ask the controller, which assumes that a node's GPUs have equal numbers.
shards_per_gpu=
# For the ledgers. Leave it empty for each user's default folder, which outlives a logout.
folder=

# The rest of the environment is the user's.
PATH=/usr/local/bin:/usr/bin:/bin

# The task does not start: it would otherwise run with no limit.
fail() {
    echo "print bsguard task prolog: $1"
    exit 1
}

assign() {
    if [ -n "$2" ]; then printf 'export %s=%s\n' "$1" "$2"; else echo "unset $1"; fi
}

# Adds up one kind in a list such as gpu:a100:2(S:0-1),shard:a100:16(S:0-1).
count_gres() {
    printf '%s\n' "$2" | sed 's/([^)]*)//g' | tr , '\n' |
        awk -F: -v kind="$1" '$1 == kind { n += $NF * ($NF ~ /K$/ ? 1024 : 1) } END { print n + 0 }'
}

# Prints how many shards the whole job has on this node. An array's ID lists all of its tasks.
job_shards() {
    printf '%s\n' "$1" | awk -v id="JobId=$SLURM_JOB_ID" '
        /^JobId=/ { ours = $1 == id }
        ours && $1 ~ /^Nodes=/ && $NF ~ /^GRES=/ { print substr($1, 7), substr($NF, 6) }' |
        while read -r nodes gres; do
            if scontrol show hostnames "$nodes" | grep -Fqx "$SLURMD_NODENAME"; then
                count_gres shard "$gres"
                break
            fi
        done
}

percent() {
    millionths=$((1000000 * $1 * gpus / shards))
    [ "$millionths" -le 1000000 ] || millionths=1000000
    printf '%d.%04d%%' $((millionths / 10000)) $((millionths % 10000))
}

# Prints the step's share of its GPU and the job's, or nothing if the step has no shards.
shares() {
    [ -n "${SLURM_SHARDS_ON_NODE:-}" ] || return 0
    # A job with no shards inherits the variable from a step that submitted it.
    record=$(scontrol --details show job "$SLURM_JOB_ID") || return 1
    printf '%s\n' "$record" | grep -q '^ *TresPer[A-Za-z]*=.*gres[:/]shard' || return 0
    gpus=1 shards=$shards_per_gpu of_job=$(job_shards "$record")
    if [ -z "$shards" ]; then
        gres=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/^ *Gres=//p')
        gpus=$(count_gres gpu "$gres") shards=$(count_gres shard "$gres")
    fi
    [ "$gpus" -gt 0 ] && [ "$shards" -gt 0 ] && [ "${of_job:-0}" -gt 0 ] || return 1
    echo "$(percent "$SLURM_SHARDS_ON_NODE") $(percent "$of_job")"
}

# A step inherits its submitter's environment: take out what this prolog put there.
job=${BSGUARD_JOB:-} limit=${BSGUARD_LIMIT:-} within=
case $job in slurm-step-*) job= ;; esac
IFS=+
for scope in ${BSGUARD_WITHIN:-}; do
    case $scope in
    job-slurm-step-*) [ "$limit" != "${scope##*:}" ] || limit= ;;
    job-slurm-job-*) ;;
    *) within=${within:+$within+}$scope ;;
    esac
done
unset IFS

both=$(shares) || fail "scontrol does not tell this node's shards"
if [ -n "$both" ]; then
    share=${both% *}
    [ -r "$shim" ] || fail "$shim is missing"
    case ${LD_PRELOAD:-} in
    *libbsguard.so*) ;;
    *) assign LD_PRELOAD "$shim${LD_PRELOAD:+:$LD_PRELOAD}" ;;
    esac
    # As enclosing jobs, these limits hold beside any that the user sets, now or later.
    name=slurm-step-$SLURM_JOB_ID.${SLURM_STEP_ID:-batch}-$SLURMD_NODENAME
    within=${within:+$within+}job-$name:$folder:$share
    within=$within+job-slurm-job-$SLURM_JOB_ID-$SLURMD_NODENAME:$folder:${both#* }
    [ -n "$job$limit" ] || job=$name limit=$share
fi
assign BSGUARD_JOB "$job"
assign BSGUARD_LIMIT "$limit"
assign BSGUARD_WITHIN "$within"
