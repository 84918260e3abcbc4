#set document(title: data.title)
#set page(paper: "a4", margin: 2cm, numbering: "1")
#counter(page).update(data.first_page)
#set text(size: 10pt, font: ("Libertinus Serif", ..sans))
#show heading: set block(above: 1.4em, below: 0.8em)

// Let a line end inside a long word. Scripts that are written without spaces break by their own rules.
#let long-word(letters) = regex(`[\S&&[^\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Han}]]`.text + "{" + str(letters) + ",}")
#let (in-title, in-text, in-cell) = (24, 70, 14).map(long-word)
#let breakable(words, long) = words.replace(long, word => word.text.clusters().join("\u{200b}"))

#for item in data.items {
  if item.kind == "title" {
    par(text(size: 17pt, weight: "bold", breakable(item.text, in-title)))
  } else if item.kind == "heading" {
    heading(item.text)
  } else if item.kind == "text" {
    par(breakable(item.text, in-text))
  } else if item.kind == "figure" {
    let unit = item.width * 17cm / item.picture.width
    block(breakable: false, stack(spacing: 0.6em, strong(item.text), picture(item.picture, unit)))
  } else {
    set text(size: 7.5pt)
    table(
      columns: item.shares.map(share => share * 1fr),
      inset: (x: 3pt, y: 4pt),
      stroke: (x: none, y: 0.3pt + gray),
      table.header(..item.columns.map(strong)),
      ..item.rows.flatten().map(cell => breakable(cell, in-cell)),
    )
  }
}
