# This stage's part of xtask/bundle/run.sh.
simulated tracks.parquet --events 1 --collisions 50
step verify-tracks.txt verify tracks "$input"
bench 4 200
