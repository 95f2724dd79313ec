# The public header as a manual page: comments become prose, and declarations stand as they are.

NR == 1 {
    title(3)
    heading("Name")
    sub(/^[^:]*: /, "")
    sub(/\.$/, "")
    print escape(name " - " $0)
    heading("Synopsis")
    print ".B #include <strata.h>\n.PP\nCompile and link with\n.BR \"pkg\\-config \\-\\-cflags \\-\\-libs strata\" ."
    heading("Description")
    in_comment = 1
    next
}

/^#ifdef __cplusplus/ || /^#if defined/ { conditional = 1 }
conditional { conditional = !/^#endif/; next }
/^#(include|ifndef|endif|undef|define STRATA_H$)/ || /SPDX/ { next }

/^\/\* ----/ {
    gsub(/^\/\* -+ | -+ \*\/$/, "")
    heading($0)
    next
}

/^\/\*/ || in_comment {
    in_comment = !sub(/ *\*\/$/, "")
    sub(/^.\* ?/, "")
    if ($0 == "") {
        paragraph("")
    } else if (/^    /) {
        paragraph("code")
        print escape($0)
    } else if (sub(/^- /, "")) {
        paragraph("item")
        print ".IP \\(bu 2\n" prose($0)
    } else {
        if (!sub(/^  /, ""))
            paragraph("text")
        print prose($0)
    }
    next
}

/^$/ { paragraph(""); next }

{
    paragraph("code")
    # Continuation lines move left with the first one.
    if (sub(/^STRATA_API /, ""))
        declaring = 1
    else if (declaring)
        sub(/^           /, "")
    declaring = declaring && !/;$/
    sub(/ STRATA_WIDE/, "")
    sub(/ +\\$/, " \\")
    line = escape($0)
    sub(/strata_[a-z_]+\(/, "\\fB&\\fP", line)
    print line
}

END {
    heading("See also")
    print ".BR strata\\-info (1),\n.BR strata\\-bench (1),\nand the manual in\n.IR share/doc/strata ."
}
