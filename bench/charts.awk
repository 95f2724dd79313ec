# Draws the SVG charts of compare into `folder`. It follows names.awk and results.awk.

function put(text) { print text > file }

function begin_chart(name, width, height, title, subtitle) {
    file = folder "/" name ".svg"
    put("<svg xmlns='http://www.w3.org/2000/svg' width='" width "' height='" height "' viewBox='0 0 " \
        width " " height "' font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#24292f'>")
    put("<title>" title "</title><rect width='100%' height='100%' rx='6' fill='white'/>")
    label(20, 30, title, "font-size='17' font-weight='bold'")
    label(20, 50, subtitle, "fill='#57606a'")
}

function end_chart() { put("</svg>"); close(file) }

function label(x, y, text, style) { put(sprintf("<text x='%.1f' y='%.1f' %s>%s</text>", x, y, style, text)) }

function rule(x1, y1, x2, y2, style) {
    put(sprintf("<path d='M%.1f %.1fL%.1f %.1f' %s/>", x1, y1, x2, y2, style))
}

# A panel of bars for each layout, on one scale.
function headline(    l, p, most, panel, unit, left, y, mean, bottom, crowded) {
    most = 1
    for (l = 1; l <= layouts[0]; l++)
        for (p = 1; p <= peers[0]; p++)
            if ((peers[p], layouts[l]) in measured && (mean = geomean(peers[p], layouts[l])) > most) most = mean
    panel = 720 / layouts[0]; unit = (panel - 52) / most; bottom = 110 + 26 * peers[0]
    begin_chart("headline", 850, bottom + 34, "How many times faster collectives run with Strata",
        "Geometric mean over 7 collectives and all sizes. One machine with " cores " cores; hosts are network namespaces that talk TCP.")
    for (p = 1; p <= peers[0]; p++) label(112, 100 + 26 * p, peer_name(peers[p]), "text-anchor='end'")
    for (l = 1; l <= layouts[0]; l++) {
        left = 122 + (l - 1) * panel
        split(layouts[l], crowded, "x")
        label(left, 84, layout_name(layouts[l]), "font-weight='bold'")
        label(left, 99, crowded[1] * crowded[2] > cores ? "more ranks than cores" : "a core for each rank", "fill='#57606a' font-size='11'")
        for (p = 1; p <= peers[0]; p++) {
            y = 87 + 26 * p
            if (!((peers[p], layouts[l]) in measured)) { label(left + unit + 6, y + 13, "not run", "fill='#8c959f'"); continue }
            mean = geomean(peers[p], layouts[l])
            put(sprintf("<rect x='%.1f' y='%d' width='%.1f' height='18' rx='2' fill='%s'/>", left, y, mean * unit, mean < 1 ? "#d55e00" : "#3d8fc6"))
            label(left + (mean > 1 ? mean : 1) * unit + 6, y + 13, sprintf("%.2f&#215;", mean), "font-weight='bold'")
        }
        rule(left + unit, 108, left + unit, bottom + 2, "stroke='#24292f' stroke-dasharray='3 3'")
        label(left + unit, bottom + 17, "1&#215;", "text-anchor='middle' fill='#57606a'")
    }
    end_chart()
}

function log2(x) { return log(x) / log(2) }
function height_of(speedup, top) { return top + 150 * (high - log2(speedup)) / (high - low) }

function find_range(layout,    key, part, power) {
    low = -1; high = 1; size_count = 1
    for (key in speedups) {
        split(key, part, SUBSEP)
        if (part[2] != layout || part[4] == 0) continue
        for (power = log2(median(speedups[key])); power > high;) high++
        while (power < low) low--
        while (size_count < sizes[0] && sizes[size_count] + 0 < part[4] + 0) size_count++
    }
}

function curves(layout, collective, left, top,    power, y, s, p, key, points, step) {
    step = 210 / (size_count > 1 ? size_count - 1 : 1)
    label(left, top - 10, collective, "font-weight='bold'")
    for (power = low; power <= high; power++) {
        y = height_of(2 ^ power, top)
        rule(left, y, left + 210, y, power ? "stroke='#e1e4e8'" : "stroke='#24292f'")
        label(left - 6, y + 4, 2 ^ power "&#215;", "text-anchor='end' fill='#57606a' font-size='10'")
    }
    for (s = 1; s <= size_count; s++)
        label(left + (s - 1) * step, top + 166, size_name(sizes[s]), "text-anchor='middle' fill='#57606a' font-size='10'")
    for (p = 1; p <= peers[0]; p++) {
        points = ""
        for (s = 1; s <= size_count; s++)
            if ((key = peers[p] SUBSEP layout SUBSEP collective SUBSEP sizes[s]) in speedups)
                points = points sprintf(" %.1f,%.1f", left + (s - 1) * step, height_of(median(speedups[key]), top))
        if (points) put("<polyline points='" points "' fill='none' stroke-width='2' stroke='" colors[p] "'/>")
    }
}

function by_size(layout,    c, p, shown, left) {
    find_range(layout)
    begin_chart("sizes-" layout, 850, 530, "Speedup by size: " layout_name(layout), "Above the dark line Strata is faster.")
    left = 20
    for (p = 1; p <= peers[0]; p++) {
        if (!((peers[p], layout) in measured)) continue
        rule(left, 72, left + 20, 72, "stroke-width='3' stroke='" colors[p] "'")
        label(left + 26, 76, peer_name(peers[p]))
        left += 130
    }
    for (c = 1; c <= collectives[0]; c++)
        if (collectives[c] != "barrier") {
            curves(layout, collectives[c], 55 + shown % 3 * 275, 120 + int(shown / 3) * 215)
            shown++
        }
    end_chart()
}

END {
    split("#0072b2 #56b4e9 #009e73 #cc79a7 #e69f00 #d55e00", colors, " ")
    headline()
    for (l = 1; l <= layouts[0]; l++) by_size(layouts[l])
}
