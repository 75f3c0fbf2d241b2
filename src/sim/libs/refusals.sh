#!/usr/bin/env bash
# Writes the C source of a library's refusals: usage: refusals.sh PREFIX FILE...
#
# A program does not load unless every function that it names exists. So a stand-in defines all
# names under PREFIX that the FILEs hold: a library of the toolkit, or a .txt list of names in the
# shell's brace notation. They are weak, so that the modelled ones win, and call the library's own
# library_refuse, which notes the call and returns its "not supported" status.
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

echo 'int library_refuse(const char *function);'
for file in "$@"; do names "$file"; done | grep -E "^_*$prefix" | sort -u |
    sed 's/.*/__attribute__((weak)) int &(void) { return library_refuse("&"); }/'
