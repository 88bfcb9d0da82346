# This stage's part of xtask/bundle/run.sh.
real_or_simulated velo/bsphiphi events --events 100
for method in azimuth original; do
    step "verify-triplets-$method.txt" verify triplets "$input" --method "$method"
done
bench 20 100
