# What both kinds of page share.

function title(section) {
    printf ".TH %s %d \"\" \"Strata %s\" \"Strata manual\"\n.nh\n.ad l\n", toupper(name), section, version
}

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return (text ~ /^[.']/ ? "\\&" : "") text
}

# As escape, with `names` in italics.
function prose(text) {
    text = escape(text)
    while (sub(/`/, "\\fI", text))
        sub(/`/, "\\fP", text)
    return text
}

# Starts a paragraph of a kind ("text", "item" or "code") unless one is open. "" ends it.
function paragraph(kind) {
    if (kind == open)
        return
    if (open == "code")
        print ".fi"
    if (kind == "code")
        print ".PP\n.nf"
    if (kind == "text")
        print ".PP"
    open = kind
}

function heading(text) {
    paragraph("")
    print ".SH " toupper(text)
}
