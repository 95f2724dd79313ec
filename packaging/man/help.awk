# A tool's --help as a manual page: usage lines, prose, "Headings:", and indented terms.

BEGIN { title(1) }

NR == 1 || (!named && /^ +[^ ]/) {
    sub(/^(Usage:)? +/, "")
    synopsis = synopsis escape($0) "\n.br\n"
    next
}

/^$/ { paragraph(""); next }

# The first sentence may span lines, so NAME takes the first line up to its first stop.
!named {
    named = $0
    sub(/([.:;]( |$)|, ).*/, "", named)
    heading("Name")
    print escape(name " - " tolower(substr(named, 1, 1)) substr(named, 2))
    heading("Synopsis")
    printf "%s", synopsis
    heading("Description")
}

/^[A-Z][A-Za-z ]*:$/ && length($0) < 30 { heading(substr($0, 1, length($0) - 1)); next }

/^  -/ || (/^  [^ ].*[^ ]  +[^ ]/) {
    paragraph("item")
    line = substr($0, 3)
    if (!match(line, /  +/)) {
        RSTART = length(line) + 1
        RLENGTH = 0
    }
    printf ".TP\n\\fB%s\\fP\n", escape(substr(line, 1, RSTART - 1))
    if (RLENGTH)
        print prose(substr(line, RSTART + RLENGTH))
    next
}

/^    / && open == "item" { sub(/^ +/, ""); print prose($0); next }
/^ / { paragraph("code"); print escape($0); next }
{ paragraph("text"); print prose($0) }

END {
    heading("See also")
    print ".BR strata (3),\nand the manual in\n.IR share/doc/strata ."
}
