#let blocks = json(bytes(sys.inputs.blocks))
#set document(title: blocks.first().text)
#set page(paper: "a4", margin: 2cm, numbering: "1")
#set text(size: 10pt)
#show heading: set block(above: 1.4em, below: 0.8em)

#for part in blocks {
  if part.kind == "title" {
    par(text(size: 17pt, weight: "bold", part.text))
  } else if part.kind == "heading" {
    heading(part.text)
  } else if part.kind == "text" {
    par(part.text)
  } else if part.kind == "figure" {
    block(breakable: false, stack(spacing: 0.6em, strong(part.text), image(bytes(part.svg), format: "svg", width: 85%)))
  } else {
    set text(size: 7.5pt)
    table(
      columns: part.columns.len(),
      stroke: (x: none, y: 0.3pt + gray),
      table.header(..part.columns.map(strong)),
      ..part.rows.flatten(),
    )
  }
}
