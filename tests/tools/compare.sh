#!/usr/bin/env bash
# Checks the arithmetic of bench/compare's report on made-up measurements.
set -euo pipefail
out=$(mktemp -d)
trap 'rm -r "$out"' EXIT

echo 'cores: 2' >"$out/machine.txt"
# The medians are 8 and 0.5, and so their geometric mean is 2.
cat >"$out/ompi4-1x2.csv" <<'CSV'
peer,layout,run,collective,bytes,strata_us,peer_us,speedup,exchange_us
ompi4,1x2,1,barrier,0,0.1,1,10,0.07
ompi4,1x2,1,bcast,65536,4,2,0.5,0.07
ompi4,1x2,2,barrier,0,0.3,0.6,2,0.28
ompi4,1x2,2,bcast,65536,5,2,0.4,0.28
ompi4,1x2,3,barrier,0,0.125,1,8,0.07
ompi4,1x2,3,bcast,65536,2,4,2,0.07
CSV
printf 'heading\nimpi,2x4,1,bcast,65536,1,3,3,0\n' >"$out/impi-2x4.csv"
"$(dirname "$0")/../../bench/compare" --report --out "$out"

grep -Fx '| 1x2 | 2.00 | - |' "$out/tables.md"
grep -Fx '| 2x4 | - | 3.00 |' "$out/tables.md"
grep -Fx '| 1x2 | 0.50 (bcast 64 KiB) | - |' "$out/tables.md"
grep -Fx '| 1x2 | Open MPI 4 | bcast 64 KiB | 4.000 | 2.000 | 0.500 |' "$out/tables.md"
grep -Fx 'Strata is slower in 1 of 3 cells.' "$out/tables.md"
grep -Fx '| Barrier above the flag exchange (ns) | 30 | - |' "$out/tables.md"
grep -F '| 0.89 (2) | - |' "$out/tables.md"
grep -F '>2.00&#215;<' "$out/headline.svg"
grep -F '<polyline' "$out/sizes-2x4.svg"
