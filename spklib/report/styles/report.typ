#set document(title: [$title$], date: none)
#set page(paper: "a4", margin: (x: 2.1cm, y: 2.2cm), numbering: "1")
#set text(size: 10.5pt, lang: "en")
#set par(justify: true)
#set table(inset: (x: 4pt, y: 2.6pt), stroke: none, fill: (_, y) => if y > 0 and calc.even(y) { luma(245) })
#set table.hline(stroke: 0.6pt)
#show table: set text(size: 8.3pt)
#show table: set par(justify: false)
#show table.cell.where(y: 0): strong
#show figure.where(kind: table): set block(breakable: true)
#show link: set text(fill: rgb("#0072b2"))
#show heading: set block(above: 1.4em, below: 0.8em)
#show heading.where(level: 1): it => context {
  let chapter-count = query(heading.where(level: 1).before(here(), inclusive: false)).len()
  if chapter-count > 1 { pagebreak(weak: true) }
  text(size: 16pt, it)
}
#let unbreakable(body) = block(breakable: false, width: 100%, below: 1.8em, body)
#let figure-block(body) = block(breakable: false, width: 100%, above: 2em, below: 2em, body)
#let caption(body) = block(above: 0.4em, text(size: 9pt, body))
#let table-heading(body) = block(sticky: true, above: 1.8em, below: 0.6em, text(size: 9pt, body))
#let page-reference(target) = [#box(width: 1fr, repeat[ .]) #context counter(page).at(target).first()]
#let listing(body) = { set text(size: 8.5pt); set par(justify: false); set list(marker: none); body }
#let contents = block(above: 2em, {
  strong(text(size: 16pt)[Contents])
  columns(2, text(size: 8.5pt, outline(title: none, depth: 2)))
})

#align(center, text(size: 21pt, weight: "bold")[$title$])

$body$
