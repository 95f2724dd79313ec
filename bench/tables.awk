# Prints the Markdown tables of compare. It follows names.awk and results.awk.

function summary(title, shows_worst,    l, p, mean) {
    print "### " title "\n"
    table_heading("Layout", peers)
    for (l = 1; l <= layouts[0]; l++) {
        printf "| %s |", layouts[l]
        for (p = 1; p <= peers[0]; p++) {
            if (!((peers[p], layouts[l]) in measured)) { printf " - |"; continue }
            mean = geomean(peers[p], layouts[l])
            if (shows_worst) printf " %.2f (%s) |", worst, worst_cell
            else printf " %.2f |", mean
        }
        print ""
    }
    print ""
}

function losses(floor,    l, p, c, key, part, count, slower) {
    print "### Every cell below " floor "\n"
    for (l = 1; l <= layouts[0]; l++)
        for (p = 1; p <= peers[0]; p++)
            for (c = 1; c <= cells[0]; c++) {
                key = peers[p] SUBSEP layouts[l] SUBSEP cells[c]
                if (!(key in speedups)) continue
                total++
                slower += median(speedups[key]) < 1
                if (median(speedups[key]) >= floor) continue
                if (!count++)
                    print "| Layout | Peer | Call | Strata (us) | Peer (us) | Speedup |\n|---|---|---|--:|--:|--:|"
                split(cells[c], part, SUBSEP)
                printf "| %s | %s | %s | %.3f | %.3f | %.3f |\n", layouts[l], peer_name(peers[p]),
                    cell_name(part[1], part[2]), median(strata_us[key]), median(peer_us[key]),
                    median(speedups[key])
            }
    printf "%sStrata is slower in %d of %d cells.\n\n", count ? "\n" : "", slower, total
}

# The median of a call's time less the bare flag exchange's at the same moment.
function above_floor(key,    time, floor, n, gaps) {
    split(exchange_us[key], floor, " ")
    for (n = split(strata_us[key], time, " "); n > 0; n--) gaps = gaps " " (time[n] - floor[n]) * 1000
    return gaps == "" ? "-" : sprintf("%.0f", median(gaps))
}

# The geometric mean over the measurements whose flag exchange took from `low` to `high`.
function mean_between(peer, low, high,    c, key, speedup, floor, n, sum, count) {
    for (c = 1; c <= cells[0]; c++) {
        key = peer SUBSEP "1x2" SUBSEP cells[c]
        if (!(key in speedups)) continue
        split(exchange_us[key], floor, " ")
        for (n = split(speedups[key], speedup, " "); n > 0; n--)
            if (floor[n] >= low && floor[n] < high) { sum += log(speedup[n]); count++ }
    }
    return count ? sprintf("%.2f (%d)", exp(sum / count), count) : "-"
}

# Virtual cores move, and a flag exchange between near ones is several times quicker.
function two_ranks(    row, p, label, figure, near) {
    near = 0.15
    print "### Two ranks on one host\n"
    split("Barrier above the flag exchange (ns);8 B allreduce above the flag exchange (ns);" \
        "Speedup, exchange under " near " us (cells);Speedup, exchange from " near " us (cells)", label, ";")
    table_heading("Under", peers)
    for (row = 1; row <= 4; row++) {
        printf "| %s |", label[row]
        for (p = 1; p <= peers[0]; p++) {
            if (row == 1) figure = above_floor(peers[p] SUBSEP "1x2" SUBSEP "barrier" SUBSEP 0)
            if (row == 2) figure = above_floor(peers[p] SUBSEP "1x2" SUBSEP "allreduce" SUBSEP 8)
            if (row == 3) figure = mean_between(peers[p], 0, near)
            if (row == 4) figure = mean_between(peers[p], near, 1e9)
            printf " %s |", figure
        }
        print ""
    }
    print ""
}

END {
    summary("Speedup: the geometric mean over all cells", 0)
    summary("Speedup in the worst cell", 1)
    losses(patterns ? 0.9 : 0.95)
    for (l = 1; l <= layouts[0]; l++)
        if (layouts[l] == "1x2" && !patterns) two_ranks()
}
