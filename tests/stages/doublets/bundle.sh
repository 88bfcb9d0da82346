# This stage's part of xtask/bundle/run.sh.
simulated doublets.parquet --events 1 --collisions 400
step verify-doublets.txt verify doublets "$input" --fields all
bench 1 100
