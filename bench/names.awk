# How the reports write peers, layouts and sizes.

function peer_name(peer) {
    if (peer == "strata") return "Strata"
    if (peer == "ompi4") return "Open MPI 4"
    if (peer == "ompi5") return "Open MPI 5"
    if (peer == "han") return "Open MPI han"
    if (peer == "ucc") return "UCC"
    if (peer == "mpich5") return "MPICH 5"
    return peer == "impi" ? "Intel MPI" : peer
}

function layout_name(layout,    part) {
    split(layout, part, "x")
    if (part[1] == 1) return "1 host, " part[2] " ranks"
    return part[1] " hosts, " part[2] (part[2] == 1 ? " rank" : " ranks") " each"
}

function size_name(bytes) {
    if (bytes >= 1048576) return sprintf("%.3g MiB", bytes / 1048576)
    return bytes >= 1024 ? sprintf("%.4g KiB", int(bytes / 1024 + 0.5)) : bytes " B"
}

function cell_name(collective, bytes) {
    return bytes == 0 ? collective : collective " " size_name(bytes)
}

# Appends `value` to list[1..list[0]] unless it is there.
function enlist(list, value,    i) {
    for (i = 1; i <= list[0]; i++)
        if (list[i] == value) return
    list[++list[0]] = value
}

function table_heading(first, list, columns,    i, rule) {
    printf "| %s |", first
    for (i = split(first, rule, "|"); i > 0; i--) columns = columns "|---"
    for (i = 1; i <= list[0]; i++) {
        printf " %s |", peer_name(list[i])
        columns = columns "|--:"
    }
    print "\n" columns "|"
}
