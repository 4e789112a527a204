// The layout of report.pdf. pdf.py writes the content as JSON, whose strings are not parsed as markup.
#let doc = json("document.json")
#let (text-color, muted-color, border-color, surface-color, accent-color) = ("1c2430", "5b6675", "dde2e8", "f2f6fa", "14507d").map(rgb)
#let (highlight-color, warning-color) = ("e6f4ea", "c77700").map(rgb)

#set document(title: doc.title, date: none)
#set text(font: doc.fonts, size: 9.3pt, fill: text-color)
#set par(leading: 0.58em, spacing: 0.85em)
#set page(paper: "a4", margin: (x: 18mm, top: 17mm, bottom: 19mm), footer: context {
  set text(7.5pt, fill: muted-color)
  grid(columns: (1fr, auto), doc.title, counter(page).display("1 / 1", both: true))
})
#show heading.where(level: 1): it => block(
  above: 20pt, below: 9pt, width: 100%, inset: (bottom: 5pt), stroke: (bottom: 0.6pt + border-color),
  sticky: true, text(12.5pt, fill: accent-color, it.body),
)
#show heading.where(level: 2): set text(10pt)
#show heading.where(level: 2): set block(above: 14pt, below: 7pt)

#let render-label(body) = text(7pt, weight: "bold", tracking: 0.6pt, fill: accent-color, upper(body))
#let render-caption(label, it) = text(8pt, fill: muted-color)[#text(fill: text-color, strong[#label #it.number.]) #it.caption]

#let render-banner(it) = block(fill: surface-color, radius: 4pt, inset: 11pt, width: 100%, breakable: false, {
  stack(spacing: 7pt, render-label(it.label), text(14pt, weight: "bold", it.text))
  if it.detail != "" { block(above: 7pt, text(8.5pt, fill: muted-color, it.detail)) }
  if it.tiles.len() > 0 {
    v(3pt)
    grid(columns: (1fr,) * it.tiles.len(), column-gutter: 6pt, ..it.tiles.map(((label, value, note)) => stack(
      spacing: 4.5pt,
      text(7.5pt, fill: muted-color, label), text(14pt, weight: "bold", value), text(7.5pt, fill: muted-color, note),
    )))
  }
})

#let render-table(it) = layout(page => {
  // A text column gets extra padding after a right-aligned one.
  let get-padding(x) = if x > 0 and it.is_numeric.at(x - 1) and not it.is_numeric.at(x) { 6pt } else { 0pt }
  let build-table(font-size, columns) = {
    set text(font-size)
    set par(leading: 0.45em)
    table(
      columns: columns,
      align: (x, y) => (if it.is_numeric.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
      inset: (x, _) => (left: 0.5em + get-padding(x), right: 0.5em, y: 0.42em),
      fill: (_, y) => if y == 0 { surface-color } else if y - 1 in it.highlighted_rows { highlight-color },
      stroke: (_, y) => (top: if y in (0, it.rows.len() + 1) { 0.7pt + text-color } else { 0.3pt + border-color }),
      table.header(..it.headings.map(strong)),
      ..it.rows.enumerate().map(((y, row)) => row.enumerate().map(
        ((x, entry)) => if (y, x) in it.bold_entries { strong(entry) } else { entry },
      )).flatten(),
      ..it.footer.flatten(),
      table.hline(stroke: 0.7pt + text-color),
    )
  }
  // Each column gets the width of its content, plus an equal part of the remaining width. If the
  // table is too wide, headings wrap first, then long text, and finally the font shrinks.
  let measure-width(body) = measure(text(7.8pt, body)).width + 8.5pt
  let measure-columns(split-heading) = it.longest_entries.enumerate().map(((x, entries)) => get-padding(x) + calc.max(
    ..entries.map(measure-width), ..split-heading(it.headings.at(x)).map(part => measure-width(strong(part))),
  ))
  let content-widths = measure-columns(heading => (heading,))
  if content-widths.sum() > page.width { content-widths = measure-columns(heading => heading.split(" ")) }
  let wide-widths = content-widths.filter(width => width > 110pt)
  let available-width = page.width - content-widths.filter(width => width <= 110pt).sum(default: 0pt)
  let shrink-factor = calc.min(1, available-width / calc.max(1pt, wide-widths.sum(default: 0pt)))
  let widths = content-widths.map(width => if width > 110pt { calc.max(80pt, width * shrink-factor) } else { width })
  let extra-width = calc.max(0pt, page.width - widths.sum()) / widths.len()
  block(sticky: true, below: 6pt, render-caption("Table", it))
  build-table(7.8pt * calc.min(1, page.width / widths.sum()), widths.map(width => (width + extra-width) / 1pt * 1fr))
})

#let render-block(it, sticky) = {
  if it.kind == "findings" {
    for (headline, detail, is-warning) in it.items {
      let bar = if is-warning { (stroke: (left: 2pt + warning-color), inset: (left: 7pt, y: 1.5pt)) } else { (:) }
      block(breakable: false, sticky: sticky, spacing: 9pt, ..bar)[#strong(headline) #detail]
    }
  } else if it.kind == "banner" {
    render-banner(it)
  } else if it.kind == "chart" {
    block(breakable: false, above: 12pt, below: 14pt, {
      block(below: 5pt, image("figures/" + it.name + ".svg", width: 100%))
      render-caption("Figure", it)
    })
  } else if it.kind == "table" {
    block(breakable: it.rows.len() > 12, above: 14pt, below: 14pt, render-table(it))
  } else if it.kind == "heading" {
    heading(level: 2, it.text)
  } else if it.kind == "code" {
    block(fill: surface-color, radius: 3pt, inset: 7pt, width: 100%, text(7.5pt, font: "DejaVu Sans Mono", it.text))
  } else if it.kind == "note" {
    par(text(8pt, fill: muted-color, it.text))
  } else {
    block(breakable: false, sticky: sticky, it.text)
  }
}

#stack(
  spacing: 8pt,
  render-label("Multiclass benchmark"), text(21pt, weight: "bold", doc.title), v(2pt) + text(fill: muted-color, doc.subtitle),
)
#if doc.question != "" {
  block(above: 13pt, inset: (left: 9pt, y: 3pt), stroke: (left: 2.5pt + accent-color), text(11.5pt, doc.question))
}
#for (number, section) in doc.sections.enumerate() {
  heading(section.title)
  // After the first section, a section's first block stays on the page of its second.
  for (index, it) in section.blocks.enumerate() {
    render-block(it, number > 0 and index == 0 and section.blocks.len() > 1)
  }
}
