#!/bin/sh
# Samples both models again. Needs CMDSTAN set to a CmdStan folder.
set -eu
cd "$(dirname "$0")"
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT
cp ./*.stan schools.json "$build"

sample() {
    make -C "$CMDSTAN" "$build/$1"
    for chain in 1 2 3 4; do
        (cd "$build" && "./$1" sample adapt delta="$2" id=$chain random seed=1981 data file=schools.json \
            output file="$1_$chain.csv" sig_figs=6 refresh=0)
    done
}
sample centred 0.8
sample noncentred 0.95
cp "$build"/*.csv .
