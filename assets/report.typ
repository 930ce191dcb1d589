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

#let verdict(one) = text(7.5pt)[#box(text(verdict-colours.at(one.verdict), weight: "bold", one.reading)) #h(0.6em) #text(grey, breakable(one.title))]
#let chart(item) = {
  caption(item.caption)
  image(bytes(item.svg), format: "svg", width: 100%, alt: item.caption)
}
#let titled(title, items) = if items.len() > 0 {
  heading(level: 3, outlined: false, title)
  list(..items.map(breakable))
}
#let cover = {
  text(16pt, weight: "bold", breakable(report.title))
  block(above: 0.9em, text(grey, breakable((report.date, report.auditor).filter(part => part != "").join(" · "))))
}

#let summary(item, count) = {
  cover
  block(fill: luma(243), inset: 9pt, radius: 3pt, width: 100%, {
    text(11.5pt, weight: "bold", breakable(item.headline))
    if item.support != "" { par(breakable(item.support)) }
    if item.lead != none { block(verdict(item.lead)) }
  })
  for caveat in item.caveats { par(breakable(caveat)) }
  if item.picture != none { chart(item.picture) }
  if item.fix.len() > 0 {
    heading(level: 3, outlined: false)[What a fix would cost]
    par(breakable(item.fix.first()))
    list(..item.fix.slice(1).map(breakable))
  }
  titled("What to do next", item.steps)
  if count > 0 {
    heading(level: 3, outlined: false)[Also found]
    for one in item.others.slice(0, count) {
      block[#breakable(one.claim) #text(7.5pt, grey, breakable(one.support)) #verdict(one)]
    }
  }
  titled("Not assessed", item.unassessed)
  heading(level: 3, outlined: false)[How this was measured]
  set text(7.5pt)
  grid(columns: (auto, 1fr), column-gutter: 1.4em, row-gutter: 0.6em,
    ..item.facts.map(((name, value)) => (text(grey, name), breakable(value))).flatten())
  if item.key != "" { note(item.key) }
}

#if report.blocks.first().kind != "summary" { cover }
#for (number, item) in report.blocks.enumerate() {
  if item.kind == "summary" {
    // As many findings as fit on the page. With very long names, the letters shrink too.
    layout(size => {
      let tries = range(item.others.len(), -1, step: -1).map(count => summary(item, count))
      tries += (7.5pt, 6.5pt).map(small => text(small, summary(item, 0)))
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
