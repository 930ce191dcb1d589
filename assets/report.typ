// Sets the blocks that core/render/pdf.py describes. Everything arrives as JSON strings, so nothing is markup.
#let report = json(bytes(sys.inputs.report))
#let grey = luma(90)
#let rule = 0.4pt + luma(205)
#let verdict-colours = (flagged: rgb("#A33C00"), inconclusive: rgb("#7A5C00"), clear: rgb("#00664B"), not_applicable: grey)

#set document(title: report.title, author: report.auditor)
#set text(font: "DejaVu Sans", size: 8.5pt, hyphenate: false, ligatures: false)
#set par(leading: 0.6em, spacing: 1em)
#set list(spacing: 0.8em)
#set page(paper: "a4", margin: (x: 18mm, top: 18mm, bottom: 20mm), footer: context {
  set text(7pt, grey)
  grid(columns: (1fr, auto), gutter: 2em, [Evenhand · #report.date], counter(page).display("1 / 1", both: true))
})
#show heading.where(level: 1): set text(14pt)
#show heading.where(level: 1): set block(above: 1.8em, below: 0.9em)
#show heading.where(level: 2): set text(11pt)
#show heading.where(level: 2): set block(above: 1.5em, below: 0.8em)
#show heading.where(level: 3): set text(9pt)
#show heading.where(level: 3): set block(above: 1.3em, below: 0.7em)

// A long name without spaces may break between any two letters, rather than run into the next cell.
#let breakable(content, longest: 40) = {
  show regex("[\\p{Latin}\\p{Cyrillic}\\p{Greek}0-9_.]{" + str(longest) + ",}"): word => word.text.clusters().map(box).join()
  content
}
#let note(content) = block(text(7.5pt, grey, breakable(content)))
#let caption(content) = block(sticky: true, above: 1.4em, below: 0.6em, text(7.5pt, grey, breakable(content)))

#let chart(item) = {
  caption(item.caption)
  image(bytes(item.svg), format: "svg", width: 100%, alt: item.caption)
}
#let cover = {
  text(16pt, weight: "bold", breakable(report.title))
  block(above: 0.9em, text(grey, breakable((report.date, report.auditor).filter(part => part != "").join(" · "))))
}

#let fills = (flagged: rgb("#FBDDCB"), inconclusive: rgb("#FCF3D3"), clear: rgb("#DDF1E8"))
#let scorecard(card) = {
  let cell((standing, label, figure, note)) = table.cell(fill: fills.at(standing, default: none), {
    text(verdict-colours.at(standing, default: grey), weight: if standing == "flagged" { "bold" } else { "regular" }, label)
    if figure != "" [ #box(figure)]
    if note != "" [#if figure.contains(" ") { linebreak() } else [ ]#text(0.9em, grey, breakable(note, longest: 14))]
  })
  set text(if card.checks.len() > 5 { 0.8em } else { 0.9em })
  set par(leading: 0.4em)
  block(above: 1.2em, below: 0.7em, table(
    columns: (1.15fr, ..card.checks.map(_ => 1fr)),
    stroke: (x, y) => (bottom: rule, left: if x > 0 { 1.5pt + white }),
    inset: 4pt,
    align: (x, y) => if y == 0 { bottom } else { horizon },
    table.header([], ..card.checks.map(check => strong(breakable(check, longest: 14)))),
    ..card.rows.map(line => (breakable(line.label, longest: 18), ..line.cells.map(cell))).flatten(),
  ))
  block(text(grey, card.key))
}

#let summary(item, picture-width) = {
  cover
  par(breakable(item.scope))
  for opening in item.opening { block(stroke: (left: 2pt + grey), inset: (left: 8pt, y: 3pt), strong(breakable(opening))) }
  block(fill: luma(243), inset: 9pt, radius: 3pt, width: 100%, {
    text(1.2em, weight: "bold", breakable(item.headline))
    let verdict = if item.lead != none { box(text(verdict-colours.at(item.lead.verdict), weight: "bold", item.lead.reading)) }
    if item.support != "" { par[#breakable(item.support) #verdict] }
  })
  if item.picture != none {
    block(sticky: true, below: 0.4em, text(0.9em, grey, breakable(item.picture.caption)))
    image(bytes(item.picture.svg), format: "svg", width: picture-width, alt: item.picture.caption)
  }
  if item.scorecard != none { scorecard(item.scorecard) }
  for (name, answer) in item.answers { par[*#name.* #breakable(answer)] }
  for caveat in item.caveats { par(breakable(caveat)) }
  if item.unassessed.len() > 0 { par[*Not assessed.* #item.unassessed.map(breakable).join[ ]] }
  if item.opinion.len() > 0 {
    block(stroke: 0.6pt + grey, inset: 9pt, radius: 3pt, width: 100%,
      for (heading, body) in item.opinion { par[*#heading.* #breakable(body.text)] })
  }
  if item.continued != "" { par(text(grey, item.continued)) }
}

#if report.blocks.first().kind != "summary" { cover }
#for (number, item) in report.blocks.enumerate() {
  if item.kind == "summary" {
    // The largest letters with which it fits on the page.
    layout(size => {
      let tries = ((10pt, 100%), (9.5pt, 100%), (9pt, 100%), (8.5pt, 85%), (7.5pt, 70%), (6.5pt, 60%))
      let tries = tries.map(((letters, picture-width)) => text(letters, summary(item, picture-width)))
      let fitting = tries.find(one => measure(one, width: size.width).height <= size.height)
      if fitting == none { tries.last() } else { fitting }
    })
    pagebreak(weak: true)
  } else if item.kind in ("part", "appendix") {
    if item.kind == "appendix" { pagebreak(weak: true) }
    heading(level: 1, breakable(item.text))
  } else if item.kind == "section" {
    heading(level: 2, item.text)
  } else if item.kind == "subsection" {
    heading(level: 3, breakable(item.text))
  } else if item.kind == "lead" {
    block(sticky: true, text(9.5pt, breakable(item.text)))
  } else if item.kind == "paragraph" {
    par(breakable(item.text))
  } else if item.kind == "note" {
    block(sticky: report.blocks.at(number - 1).kind == "section", note(item.text))
  } else if item.kind == "bullets" {
    list(..item.items.map(breakable))
  } else if item.kind == "code" {
    // The lines come folded. An indent, or a footer among them, would spoil the copied command.
    let code = block(fill: luma(243), inset: (y: 7pt), outset: (x: 5pt), radius: 3pt, width: 100%, breakable: false,
      text(font: "DejaVu Sans Mono", size: 7.5pt, item.lines.join(linebreak())))
    if item.lines.len() > 65 { page(height: auto, code) } else { code }
  } else if item.kind == "chart" {
    chart(item)
  } else if item.kind == "table" {
    if item.caption != "" { caption(item.caption) }
    set text(7pt)
    let total = item.widths.sum()
    let marked(parts) = parts.enumerate().map(((place, part)) => if calc.odd(place) { highlight(fill: rgb("#FBE3B0"), strong(part)) } else { [#part] }).join()
    let cell(column, content) = breakable(marked(content), longest: calc.max(8, int(112 * item.widths.at(column) / total)))
    block(breakable: item.rows.len() > 8, table(
      columns: item.widths.map(width => width * 1fr),
      stroke: (x, y) => (bottom: rule),
      inset: (x: 3pt, y: 3.5pt),
      ..if item.header.len() > 0 { (table.header(..item.header.map(name => table.cell(fill: luma(243), strong(breakable(name, longest: 16))))),) },
      ..item.rows.map(row => row.enumerate().map(((column, content)) => table.cell(breakable: false, cell(column, content)))).flatten(),
    ))
  } else if item.kind == "signature" {
    block(breakable: false, above: 2em, {
      heading(level: 1)[Sign-off]
      item.text
      let field(name, value) = stack(spacing: 4pt, block(height: 13mm, align(bottom, value)), line(length: 100%, stroke: 0.5pt), text(7pt, grey, name))
      grid(columns: (2fr, 2fr, 1fr), gutter: 1.5em, field("Name and role", breakable(report.auditor)), field("Signature", ""), field("Date", ""))
    })
  }
}
