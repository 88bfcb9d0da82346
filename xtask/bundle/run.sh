#!/bin/sh
# Tests and measures hitcube on every device of this machine.
#
#   run.sh [RESULTS]
#
# RESULTS, by default ./results, must be new or empty. If HITCUBE_DATA names a folder with
# velo/bsphiphi or the scans in cloud, those are used in place of simulations. The exit
# status is 1 if anything failed; all steps are tried regardless. HITCUBE_COPIES sets the copies of
# the input in every benchmark: 1 is quick, but too few to fill a device. HITCUBE_PEERS lists the
# peers of peers/cloud_peers.py to time. The default is those for CUDA, if that has a device.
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

# simulated NAME FLAGS...: simulates the stage's input under that name, and sets $input.
simulated() {
    input=$scratch/$1
    shift
    step "simulate-$stage.txt" simulate "$stage" "$@" -o "$input"
}

# real_or_simulated PATH NAME FLAGS...: the same, unless HITCUBE_DATA has PATH.
real_or_simulated() {
    input=${HITCUBE_DATA:-$scratch}/$1
    shift
    [ -e "$input" ] || simulated "$@"
}

# A device's line is followed by its limits, or by why it is unusable.
devices=$(awk '/^[a-z]+:[0-9]+ / { id = $1 ":" (/software\)/ ? "software" : "real"); getline; if ($1 != "unusable:") print id }' "$results/devices.txt")

# A GPU that fails its self-test is not opened, so no later step would notice it.
awk '/^[a-z]+:[0-9]+ / && !/software\)/ { getline; if ($1 == "unusable:") exit 1 }' "$results/devices.txt" ||
    failed="$failed devices.txt"

# bench CPU GPU FLAGS...: times $input on each device, in so many copies on a CPU and on a GPU.
# The results are named by $label.
bench() {
    on_cpu=$1 on_gpu=$2
    shift 2
    for device in $devices; do
        backend=${device%%:*}
        index=$(echo "$device" | cut -d: -f2)
        case $device in
            *:software) copies=1 ;;
            cpu:*) copies=$on_cpu ;;
            *) copies=$on_gpu ;;
        esac
        for math in strict fast; do
            step "bench-$label-$backend$index-$math.json" bench "$stage" "$input" "$@" --json \
                --backend "$backend" --device "$index" --math "$math" --repeat "${HITCUBE_COPIES:-$copies}" --passes 3 --no-reference
        done
    done
}

case $devices in
    *cuda:*) peers=${HITCUBE_PEERS-warp_cuda,torch_cuda} ;;
    *) peers=${HITCUBE_PEERS-} ;;
esac

for stage in $("$here/hitcube" stages); do
    label=$stage
    . "$here/stages/$stage/bundle.sh"
done

if [ -n "$failed" ]; then
    echo "FAILED:$failed"
    exit 1
fi
echo "All passed. The results are in $results; its snapshots belong in tests/suite/snapshots."
