# This stage's part of xtask/bundle/run.sh.
simulated straws.parquet --events 2000
step verify-straws.txt verify straws "$input"
bench 20 100
