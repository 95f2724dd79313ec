# Lines of: title, nodes, ranks, then microseconds and messages for hierarchical and for flat.

function grouped(number) {
    return number < 1000 ? number : grouped(int(number / 1000)) sprintf(",%03d", number % 1000)
}

function svg(element) { print element > chart }

function caption(x, y, words, attributes) {
    svg("<text x='" x "' y='" y "' " attributes ">" words "</text>")
}

function x_of(nodes) { return left + 330 * log(nodes / 4) / log(2048) }
function y_of(microseconds) { return top + 170 - 170 * microseconds / ceiling }

function series(curve, column, colour, name,    i, points) {
    for (i = 1; i <= points_in[curve]; i++)
        points = points sprintf("%.1f,%.1f ", x_of(at[curve, i, 2]), y_of(at[curve, i, column]))
    svg("<polyline points='" points "' fill='none' stroke='" colour "' stroke-width='2.5'/>")
    caption(left + 8, top + (name == "flat" ? 14 : 30), name, "fill='" colour "' font-weight='bold'")
}

function panel(curve,    i, step, tick) {
    left = 60 + (curve - 1) % 2 * 410
    top = 100 + int((curve - 1) / 2) * 250
    for (step = 1; 5 * step < slowest[curve]; i++) step *= i % 3 == 1 ? 2.5 : 2
    ceiling = 5 * step
    caption(left, top - 12, titles[curve], "font-weight='bold'")
    for (tick = 0; tick <= ceiling; tick += step) {
        svg("<path d='M" left " " y_of(tick) "h330' stroke='#e1e4e8'/>")
        caption(left - 6, y_of(tick) + 4, tick, "text-anchor='end'")
    }
    for (tick = 4; tick <= 4096; tick *= 4)
        caption(x_of(tick), top + 188, grouped(tick), "text-anchor='middle'")
    caption(left + 165, top + 204, "nodes", "text-anchor='middle' fill='#57606a'")
    series(curve, 6, "#d55e00", "flat")
    series(curve, 4, "#0072b2", "hierarchical")
}

$1 != titles[curves] {
    titles[++curves] = $1
    printf "%s### %s\n\n", (curves > 1 ? "\n" : ""), $1
    print "| Nodes | Ranks | Hierarchical, us | Flat, us | Messages between nodes | The same, flat |"
    print "|--:|--:|--:|--:|--:|--:|"
}

{
    point = ++points_in[curves]
    for (i = 2; i <= NF; i++) at[curves, point, i] = $i
    for (i = 4; i <= 6; i += 2) if ($i > slowest[curves]) slowest[curves] = $i + 0
    printf "| %s | %s | %.1f | %.1f | %s | %s |\n", grouped($2), grouped($3), $4, $6, grouped($5), grouped($7)
}

END {
    svg("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 850 580' width='850' height='580'" \
        " font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#24292f'>")
    svg("<rect width='850' height='580' rx='6' fill='white'/>")
    caption(20, 30, "Modelled time of one call, in microseconds", "font-size='17' font-weight='bold'")
    caption(20, 50, "A model, not a measurement: Strata's own plans under LogGP, from strata-sim.", "fill='#57606a'")
    for (curve = 1; curve <= curves; curve++) panel(curve)
    svg("</svg>")
}
