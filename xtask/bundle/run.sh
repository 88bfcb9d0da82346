#!/bin/sh
# Tests and measures hitcube on every device of this machine.
#
#   run.sh [RESULTS]
#
# RESULTS, by default ./results, must be new or empty. If HITCUBE_DATA names a folder with
# velo/bsphiphi or cloud/ign_fields.laz, those are used in place of simulations. The exit
# status is 1 if anything failed; all steps are tried regardless.
set -u
here=$(cd "$(dirname "$0")" && pwd)
results=${1:-results}
if [ -n "$(ls -A "$results" 2>/dev/null)" ]; then
    echo "error: $results is not empty; name another folder" >&2
    exit 2
fi
mkdir -p "$results" || exit 2
scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT

failed=""
# step FILE ARGS...: runs hitcube, and keeps what it prints in FILE.
step() {
    file=$1
    shift
    echo "\$ hitcube $*" | tee -a "$results/commands.txt"
    "$here/hitcube" "$@" >"$results/$file" 2>"$scratch/errors" || failed="$failed $file"
    cat "$results/$file"
    tee -a "$results/commands.txt" <"$scratch/errors"
}

{ cat "$here/commit.txt"; uname -srm; nvidia-smi; } >"$results/machine.txt" 2>/dev/null
step devices.txt devices
step verify.txt verify --snapshots "$results/snapshots"

for snapshot in "$results"/snapshots/*.snap; do
    [ -e "$snapshot" ] || continue
    name=$(basename "$snapshot")
    stored=$here/snapshots/$name
    [ -e "$stored" ] || stored=$here/snapshots/${name%@*}@cpu.snap
    if diff -u "$stored" "$snapshot" >>"$results/snapshots.diff"; then
        echo "$name is the same as the stored $(basename "$stored")"
    else
        failed="$failed $name"
    fi
done

events=${HITCUBE_DATA:-$scratch}/velo/bsphiphi
if [ ! -d "$events" ]; then
    events=$scratch/events
    step simulate.txt simulate triplets --events 100 -o "$events"
fi
for method in azimuth original; do
    step "verify-triplets-$method.txt" verify triplets "$events" --method "$method"
done

cloud=${HITCUBE_DATA:-$scratch}/cloud/ign_fields.laz
if [ ! -f "$cloud" ]; then
    cloud=$scratch/cloud.laz
    step simulate-cloud.txt simulate tensor --points 700000 -o "$cloud"
fi
step verify-tensor.txt verify tensor "$cloud" --radius 1.125

step simulate-doublets.txt simulate doublets --events 1 --collisions 400 -o "$scratch/doublets.parquet"
step verify-doublets.txt verify doublets "$scratch/doublets.parquet" --fields all
step simulate-fit.txt simulate fit --tracks 30000 -o "$scratch/roads"
step verify-fit.txt verify fit "$scratch/roads"
step simulate-straws.txt simulate straws --events 2000 -o "$scratch/straws.parquet"
step verify-straws.txt verify straws "$scratch/straws.parquet"

# A device's line is followed by its limits, or by why it is unusable.
for device in $(awk '/^[a-z]+:[0-9]+ / { id = $1 ":" (/software\)/ ? "software" : "real"); getline; if ($1 != "unusable:") print id }' "$results/devices.txt"); do
    backend=${device%%:*}
    index=$(echo "$device" | cut -d: -f2)
    case $device in
        *:software) repeat=1 tiles=1 ;;
        cpu:*) repeat=20 tiles=1 ;;
        *) repeat=100 tiles=10 ;;
    esac
    for math in strict fast; do
        step "bench-triplets-$backend$index-$math.json" bench triplets "$events" --json \
            --backend "$backend" --device "$index" --math "$math" --repeat "$repeat" --passes 3
        step "bench-tensor-$backend$index-$math.json" bench tensor "$cloud" --radius 1.125 --json \
            --backend "$backend" --device "$index" --math "$math" --repeat "$tiles" --passes 3
        step "bench-doublets-$backend$index-$math.json" bench doublets "$scratch/doublets.parquet" --json \
            --backend "$backend" --device "$index" --math "$math" --repeat "$tiles" --passes 3
        step "bench-straws-$backend$index-$math.json" bench straws "$scratch/straws.parquet" --json \
            --backend "$backend" --device "$index" --math "$math" --repeat "$repeat" --passes 3
        step "bench-fit-$backend$index-$math.json" bench fit "$scratch/roads" --json \
            --backend "$backend" --device "$index" --math "$math" --repeat "$repeat" --passes 3
    done
done

if [ -n "$failed" ]; then
    echo "FAILED:$failed"
    exit 1
fi
echo "All passed. The results are in $results; its snapshots belong in tests/suite/snapshots."
