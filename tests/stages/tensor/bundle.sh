# This stage's part of xtask/bundle/run.sh.
real_or_simulated cloud/ign_fields.laz cloud.laz --points 700000
step verify-tensor.txt verify tensor "$input" --radius 1.125
bench 1 10 --radius 1.125
