#let sans = ("Arial", "Liberation Sans", "Helvetica", "Noto Sans", "DejaVu Sans")
#let lettering(body, ..style) = text(
  font: sans, cjk-latin-spacing: none, top-edge: "baseline", bottom-edge: "baseline", ..style, body,
)

// An SVG's shapes, with its text set over them. `unit` is the length of one of its units.
#let picture(parts, unit) = block(width: parts.width * unit, height: parts.height * unit, {
  place(image(bytes(parts.shapes), format: "svg", width: 100%, height: 100%))
  for each in parts.texts {
    context {
      let set-text = lettering(
        each.text, size: each.size * unit, weight: each.weight, fill: rgb(each.fill),
      )
      let width = measure(set-text).width
      let line = place(dx: -each.anchor * width, box(width: width + 1pt, set-text))
      place(dx: each.x * unit, dy: each.y * unit, rotate(each.angle * 1deg, origin: top + left, line))
    }
  }
})
