# Prints the Markdown tables of traffic. It follows names.awk.

BEGIN { FS = "," }

FNR > 1 {
    enlist(peers, $1); enlist(layouts, $2); enlist(cells, cell_name($3, $4))
    volume = $7 < 1e4 ? $7 " B" : $7 < 1e7 ? sprintf("%.0f kB", $7 / 1e3) : sprintf("%.1f MB", $7 / 1e6)
    sent[$1, $2, cell_name($3, $4)] = ($5 < 100 ? $5 + 0 : sprintf("%.0f", $5)) " / " volume
}

END {
    for (l = 1; l <= layouts[0]; l++) {
        print "### " layout_name(layouts[l]) ": TCP data packets / bytes on the link, for one call\n"
        table_heading("Call", peers)
        for (c = 1; c <= cells[0]; c++) {
            printf "| %s |", cells[c]
            for (p = 1; p <= peers[0]; p++)
                printf " %s |", (peers[p], layouts[l], cells[c]) in sent ? sent[peers[p], layouts[l], cells[c]] : "-"
            print ""
        }
        print ""
    }
}
