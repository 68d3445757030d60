# For compare-positions: rows of "experiment positions length score" become Markdown tables, and an SVG of the
# text's losses in the file that the environment variable `picture` names.

{
    if (!($2 in known_kind)) { known_kind[$2]; kinds[++kind_count] = $2 }
    if (!(($1, $3) in known_length)) { known_length[$1, $3]; lengths[$1, ++length_count[$1]] = $3 }
    cell = $1 SUBSEP $2 SUBSEP $3
    if (!(cell in seeds) || $4 < low[cell]) low[cell] = $4
    if (!(cell in seeds) || $4 > high[cell]) high[cell] = $4
    sum[cell] += $4
    seeds[cell]++
}

function mean(cell) { return sum[cell] / seeds[cell] }

# Each cell is the mean over the seeds, and their range.
function table(experiment, format, scale,    k, n, cell) {
    printf "| Positions |"
    for (n = 1; n <= length_count[experiment]; n++)
        printf " %d%s |", lengths[experiment, n], n == 1 ? " (trained)" : ""
    printf "\n|---|"
    for (n = 1; n <= length_count[experiment]; n++) printf "---|"
    for (k = 1; k <= kind_count; k++) {
        printf "\n| %s |", kinds[k]
        for (n = 1; n <= length_count[experiment]; n++) {
            cell = experiment SUBSEP kinds[k] SUBSEP lengths[experiment, n]
            if (cell in seeds)
                printf " " format " |", scale * mean(cell), scale * low[cell], scale * high[cell]
            else
                printf " cannot |"
        }
    }
    print "\n"
}

function svg(text) { print text > ENVIRON["picture"] }
function growth(tokens) { return log(tokens / lengths["text", 1]) }
function x(tokens) { return 70 + 400 * growth(tokens) / growth(lengths["text", length_count["text"]]) }
function y(loss) { return 260 - 245 * (loss - bottom) / (top - bottom) }
function label(left, base, anchor, text) {
    svg(sprintf("<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>", left, base, anchor, text))
}

function draw_axes(    cell, loss, n) {
    bottom = 1e9
    for (cell in seeds) {
        if (cell ~ /^text/ && low[cell] < bottom) bottom = int(2 * low[cell]) / 2
        if (cell ~ /^text/ && high[cell] > top) top = int(2 * high[cell] + 1) / 2
    }
    for (loss = bottom; loss <= top; loss += 0.5) {
        svg(sprintf("<path d='M56 %.0fH484' stroke='#dde1e6'/>", y(loss)))
        label(50, y(loss) + 4, "end", sprintf("%.1f", loss))
    }
    for (n = 1; n <= length_count["text"]; n++)
        label(x(lengths["text", n]), 278, "middle", lengths["text", n])
    label(270, 300, "middle", "window, in tokens (trained on " lengths["text", 1] ")")
    svg("<text transform='translate(16 138) rotate(-90)' text-anchor='middle'>" \
        "held-out loss, nats per token</text>")
}

function draw_kind(k, color,    n, cell, place, line) {
    svg("<g fill='" color "'>")
    for (n = 1; (cell = "text" SUBSEP kinds[k] SUBSEP lengths["text", n]) in seeds; n++) {
        place = sprintf("%.1f %.1f", x(lengths["text", n]), y(mean(cell)))
        svg("<circle r='3.5' transform='translate(" place ")'/>")
        line = line " " place
    }
    svg("<path d='M" line "' fill='none' stroke='" color "' stroke-width='2'/>")
    label(500, 20 * k + 10, "start", "● " kinds[k])
    svg("</g>")
}

END {
    print "Text: held-out loss by window\n"
    table("text", "%.3f (%.2f–%.2f)", 1)
    print "Reverse: exact match by digits\n"
    table("reverse", "%.1f%% (%.1f–%.1f)", 100)

    svg("<svg xmlns='http://www.w3.org/2000/svg' width='600' height='310' " \
        "font-family='sans-serif' font-size='13' fill='#59636e'>")
    svg("<rect width='600' height='310' fill='white'/>")
    draw_axes()
    split("#1c64d0 #d9660b #1a8a4a #c42d78 #7a4fd0", colors)
    for (k = kind_count; k >= 1; k--) draw_kind(k, colors[k])
    svg("</svg>")
}
