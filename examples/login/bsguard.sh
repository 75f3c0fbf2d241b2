# Puts every CUDA program that a user starts under a quota of their own, with no action of theirs.
#
#   bsguard quota default 50% --total 60G --dir /var/tmp/bsguard-lab
#   sudo cp bsguard.sh /etc/profile.d/
#
# Whoever runs the first line owns the quotas, and need not be root. It is cooperative: a user can
# unset these variables, and a program that no login shell started, as under cron, never gets them.
# shellcheck shell=sh

bsguard_shim=/usr/local/lib/libbsguard.so
bsguard_folder=/var/tmp/bsguard-lab

# Until both are there, nobody is guarded, and nobody's programs fail for it.
if [ -r "$bsguard_shim" ] && [ -r "$bsguard_folder/default-quota" ] && [ -w "$bsguard_folder" ]; then
    case ${LD_PRELOAD:-} in
    *libbsguard.so*) ;;
    *) export LD_PRELOAD="$bsguard_shim${LD_PRELOAD:+:$LD_PRELOAD}" ;;
    esac
    BSGUARD_GROUP=$(id -un 2>/dev/null) || BSGUARD_GROUP=$(id -u)
    export BSGUARD_GROUP BSGUARD_DIR="$bsguard_folder"
fi
unset bsguard_shim bsguard_folder
