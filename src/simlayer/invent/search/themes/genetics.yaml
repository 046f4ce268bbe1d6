about: The genes of a laboratory moth, the strains that carry their mutations, and the laboratories that keep them
topic: genetics
sites: [Genome, Allele, Stock Centre, Helix]
words:
  digit: (1|2|3|4|5|6|7|8|9)
  consonant: (b|c|d|f|g|k|l|m|n|p|r|s|t|v|z)
  vowel: (a|e|i|o|u)
tables:
  lab:
    noun: laboratory
    kind: organisation
    rows: 22
    the: true
    names: <surname> (Laboratory|Group) | <town> Institute
    is: a (genetics laboratory|research group that studies moths) in <region>
    notes:
    - <it> (shares its stocks freely|runs a practical course every summer).
    - <it> lost part of its collection when (a freezer failed|the basement flooded).
    columns:
      head: {text: <person>, label: Head, asks: "Who heads <it>?", says: "is headed by <> | <its> principal investigator is <>"}
      opened: {year: [1965, 1995], label: Year opened, asks: "In what year did <it> begin its work?", says: "began its work in <> | has bred moths since <>"}
      papers: {number: [12, 640], label: Papers published, asks: "How many papers has <it> published?", says: "has published <> papers | has <> papers to its name"}
  gene:
    noun: gene
    rows: 90
    code: lower
    names: <consonant><vowel><consonant>-<digit> | <consonant><consonant><consonant><digit><digit>
    variants: <name>(a|b|c) | <name>.(1|2)
    is: (a gene of the laboratory moth|a protein-coding gene|a gene that is active in the larva)
    notes:
    - <it> has a close relative in (beetles|flies|bees).
    - <it> was found (in a screen for something else|twice, and for a time had two names).
    - What <it> does in the adult is (still unknown|disputed).
    news:
    - New role found for <name> // <it> also acts in the gut, according to a paper that appeared on <weekday>.
    columns:
      lab: {ref: lab, label: Laboratory, asks: "Which laboratory described <it>?", of: "the laboratory that described <it>", which: "described by <>",
        says: "was first described by <> | owes its name to <>"}
      length: {number: [420, 38000], label: Length (bp), most: longest, least: shortest, asks: "How many base pairs long is <it>?", says: "spans <> base pairs | is <> bp long"}
      accession: {text: "(nq|xm|gq)_<digit><digit><digit><digit><digit>", code: upper, label: Accession, asks: "What is the accession number of <it>?",
        says: "has the accession number <> | is filed under accession <>"}
      trait: {choice: [wing colour, eye shape, silk strength, body size, flight, moulting, smell, sleep], label: Trait affected, asks: "Which trait does <it> affect?",
        says: "affects <> | has its clearest effect on <>"}
      mapped: {year: [1996, 2012], label: Year mapped, asks: "In what year was <it> mapped?", says: "was mapped in <> | has been on the map since <>"}
  strain:
    noun: strain
    rows: 210
    code: lower
    names: <town>_<digit><digit> | <consonant><consonant><digit><digit><digit>
    variants: <name>_(b|old|ts)
    is: (a mutant strain of the laboratory moth|a moth strain kept for research|an inbred moth strain)
    notes:
    - <it> (breeds poorly in winter|does best on fresh leaves).
    - <it> is sent out as eggs, and (travels well|should be unpacked at once).
    - <it> (has been outcrossed several times|may carry a second mutation).
    - <it> is often used in teaching.
    - A frozen reserve of <it> is held at a second site.
    views:
    - I spent most of my doctorate on <it>, and still dream about it.
    - In our hands <it> has been (trouble-free|a constant worry).
    - We nearly lost <it> over one long weekend.
    columns:
      gene: {ref: gene, label: Mutated gene, asks: "Which gene is mutated in <it>?", of: "the gene that is mutated in <it>", which: "with a mutation in <>",
        says: "carries a mutation in <> | <its> mutated gene is <>"}
      isolated: {date: [1998, 2021], after: {gene.mapped: [0, 15]}, label: Date isolated, most: newest, least: oldest, asks: "On what date was <it> isolated?",
        says: "was isolated on <> | dates from a cross made on <>"}
      lifespan: {number: [19, 74], step: 0.1, label: Mean lifespan (days), most: longest-lived, asks: "What is the mean lifespan of <it>, in days?",
        says: "lives <> days on average | <its> mean lifespan is <> days"}
      keeper: {text: "<given>.<surname>", code: lower, label: Contact name, asks: "What is the user name of the contact for <it>?",
        says: "is looked after by the user <> | requests for <it> go to the user <>"}
      shelf: {text: "<consonant><digit>/<digit><digit><digit>", code: upper, label: Shelf, asks: "On which shelf is <it> kept?", says: "is kept on shelf <> | <its> shelf is <>"}
background:
- - How genes get their names
  - A gene is usually named for what goes wrong without it. The number only says in which order those of one kind were found.
  - Names that differ by one letter may belong to quite different genes, so copy them with care.
- - Keeping a stock alive
  - Eggs can be chilled for some months, but no longer. Every strain must be bred at least twice a year, by somebody who remembers to.
