# This stage's part of xtask/bundle/run.sh.
real_or_simulated cloud/ign_fields.laz cloud.laz --points 700000
step verify-tensor.txt verify tensor "$input" --radius 1.125
bench 1 24 --radius 1.125

# The peers and hitcube get the same points, as text so that the peers need no reader. A peer that
# is not installed says so in its line, and is no failure.
if [ -n "$peers" ]; then
    simulated peers.xyz --points 4000000
    step peers-tensor-hitcube.json bench tensor "$input" --radius 1.125 --json --passes 3
    python3 "$here/peers/cloud_peers.py" "$input" 1.125 --peers "$peers" 2>&1 | tee "$results/peers-tensor.json"
fi

label=tensor-nearest
real_or_simulated cloud/lidar_sweep.ply small.laz --points 70000
step verify-$label.txt verify tensor "$input" --knn 20
bench 10 100 --knn 20
