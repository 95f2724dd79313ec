# Reads the CSV files of compare. A cell's figures are the medians of its runs.
# Columns: peer,layout,run,collective,bytes,strata_us,peer_us,speedup,exchange_us

BEGIN { FS = "," }

FNR > 1 {
    enlist(peers, $1); enlist(layouts, $2); enlist(collectives, $4); enlist(cells, $4 SUBSEP $5)
    if ($5 > 0) enlist(sizes, $5)
    measured[$1, $2] = 1
    key = $1 SUBSEP $2 SUBSEP $4 SUBSEP $5
    strata_us[key] = strata_us[key] " " $6
    peer_us[key] = peer_us[key] " " $7
    speedups[key] = speedups[key] " " $8
    exchange_us[key] = exchange_us[key] " " $9
}

# Of numbers separated by blanks. Of two middle ones, it is the lower.
function median(text,    value, n, i, j, moved) {
    n = split(text, value, " ")
    for (i = 2; i <= n; i++)
        for (j = i; j > 1 && value[j - 1] + 0 > value[j] + 0; j--) {
            moved = value[j]; value[j] = value[j - 1]; value[j - 1] = moved
        }
    return value[int((n + 1) / 2)] + 0
}

# Also sets worst, worst_cell and cell_count.
function geomean(peer, layout,    c, key, speedup, sum, part) {
    cell_count = 0
    for (c = 1; c <= cells[0]; c++) {
        key = peer SUBSEP layout SUBSEP cells[c]
        if (!(key in speedups)) continue
        speedup = median(speedups[key])
        sum += log(speedup)
        if (cell_count++ == 0 || speedup < worst) {
            split(cells[c], part, SUBSEP)
            worst = speedup; worst_cell = cell_name(part[1], part[2])
        }
    }
    return exp(sum / cell_count)
}
