#!/usr/bin/env bash
# Writes the C source of a library's refusals: usage: unsupported.sh PREFIX FILE...
#
# A program does not load unless every function that it names exists. So a stand-in defines all
# names under PREFIX that the FILEs hold: a library of the toolkit, or a .txt list of names in the
# shell's brace notation.
set -euo pipefail
prefix=$1
shift

names() {
    if [[ $1 == *.txt ]]; then
        grep -E '^[A-Za-z0-9_{},]+$' "$1" | while read -r pattern; do
            eval "printf '%s\n' $pattern"
        done
    else
        nm -D --defined-only "$1" | awk '$2 == "T" { sub(/@.*/, "", $3); print $3 }'
    fi
}

echo '#include "sim/libs/generation.h"'
for file in "$@"; do names "$file"; done | grep -E "^_*$prefix" | sort -u | sed 's/.*/UNSUPPORTED(&)/'
