# This stage's part of xtask/bundle/run.sh.
simulated roads --tracks 30000
step verify-fit.txt verify fit "$input"
bench 20 100
