about: Novels, their authors and their publishers' imprints
topic: books
sites: [Marginalia, Dog Ear, The Bookshelf, Endpaper]
tables:
  publisher:
    noun: publishing house
    short: firm
    kind: organisation
    rows: 8
    names: <surname> & <surname> | <word> Publishing Group
    is: a (publishing house|book publisher) in <region>
    notes:
    - <it> made its early money from (almanacs|school textbooks|railway timetables).
    - <it> has fought off (two|several) takeover bids.
    columns:
      founded: {year: [1840, 1950], label: Year founded, asks: "In what year was <it> founded?", says: "was founded in <> | issued its first book in <>"}
      city: {text: <town>, label: Headquarters, asks: "In which town is <it> based?", says: "is based in <> | has its offices in <>"}
      staff: {number: [40, 900], label: Employees, asks: "How many employees does <it> have?", says: "has <> employees | employs a staff of <>"}
  imprint:
    noun: imprint
    kind: organisation
    rows: 30
    names: <object> (Press|Books|Editions) | <word> Fiction
    is: a (fiction|literary) imprint
    notes:
    - <its> books are recognisable by their (plain grey|striped|woodcut) covers.
    - <it> (still reads|no longer accepts) unsolicited manuscripts.
    - <it> has a habit of keeping slow sellers in print.
    columns:
      owner: {ref: publisher, label: Parent company, asks: "Who owns <it>?", of: "the publishing house that owns <it>", which: "owned by <>",
        says: "is (owned by|a division of) <> | <its> parent company is <>"}
      launched: {year: [1930, 1978], after: {owner.founded: [2, 140]}, label: Year launched, least: oldest, asks: "In what year was <it> launched?",
        says: "was launched in <> | announced its first list in <>"}
      editor: {text: <person>, label: Editorial director, asks: "Who is the editorial director of <it>?",
        says: "<its> editorial director is <> | <its> list is chosen by <>"}
      titles: {number: [8, 95], label: New titles a year, asks: "How many new titles does <it> publish in a year?", says: "(brings out|publishes) <> new titles a year"}
  author:
    noun: author
    kind: person
    rows: 44
    names: <person>
    is: a (novelist|writer of novels and short stories|novelist and essayist) from <region>
    notes:
    - <it> writes (in longhand|before dawn|in a shed without a telephone) and revises endlessly.
    - <its> first manuscript was turned down (nine|a dozen|seventeen) times.
    - <it> has also written (for children|radio plays|a cookery book) under another name.
    columns:
      born: {year: [1938, 1988], label: Year of birth, asks: "In what year was <it> born?", says: "was born in <> | <its> year of birth is <>"}
      home: {text: <town>, label: Residence, asks: "In which town does <it> live?", says: "(lives|has settled) in <> | has a house in <>"}
      job: {choice: [nurse, surveyor, court reporter, pharmacist, ship's cook, translator, piano tuner, tax inspector], label: Former job,
        asks: "What job did <it> do before writing full time?", says: "used to work as a <> | earned a living as a <> before writing full time"}
  novel:
    noun: novel
    reviewed: true
    rows: 220
    names: The <adjective> <object> | The <object> and the (Clockmaker|Widow|Thief|Surveyor) | (A Winter in|Leaving|The Road to) <town> | The <surname> (Inheritance|Letters|Affair)
    is: a (novel|work of fiction) (set|first published) in <region>
    notes:
    - <it> is told (backwards|in letters|by three narrators who disagree|over a single day).
    - <it> concerns (a disputed will|a disappearance at a seaside hotel|two sisters and a failing mill|a teacher who is not who he says).
    - <it> began as a short story and (kept growing|took six years to finish).
    - <it> (was a set text in schools for a time|is a fixture of reading groups).
    - <its> (opening|closing) sentence is often quoted, usually wrongly.
    - <it> was (serialised on radio|optioned for television), which brought it many new readers.
    - Reviewers of <it> were (polite|puzzled|sharply divided) at first.
    - <it> is dedicated to someone identified only by initials.
    views:
    - I read <it> (in one sitting|on a long train journey|in hospital) and started again as soon as I had finished.
    - It took me three attempts to get into <it>, and I am glad I (persisted|kept going).
    - The minor characters in <it> are better company than the hero.
    - I have lent <it> to (two|three) friends and had to buy a new copy each time.
    - <it> could lose fifty pages and nobody would mourn them.
    news:
    - Manuscript of <name> (goes to auction|given to library) // The heavily corrected typescript of <it> has come to light in <town>.
    - <name> picked for town-wide read // Libraries in <town> will hand out free copies of <it> throughout <month>.
    columns:
      author: {ref: author, label: Author, asks: "Who wrote <it>?", of: "the author of <it> | the person who wrote <it>", which: "written by <>",
        says: "was written by <> | is the work of <>"}
      imprint: {ref: imprint, label: Imprint, asks: "Which imprint published <it>?", of: "the imprint that published <it>", which: "(published|brought out) by <>",
        says: "was (published|brought out) by <> | appeared on the list of <>"}
      published: {year: [1979, 2021], after: {author.born: [24, 80]}, label: Year published, most: most recent, least: earliest,
        asks: "In what year did <it> first appear?", says: "(first appeared|came out) in <> | <its> first edition is dated <>"}
      pages: {number: [148, 720], label: Pages, most: longest, least: shortest, asks: "How many pages does <it> have?", says: "(runs to|fills) <> pages | is <> pages long"}
      languages: {number: [2, 34], label: Translations, most: most translated, asks: "Into how many languages has <it> been translated?",
        says: "has been translated into <> languages | can be read in <> other languages"}
      cover: {text: <person>, label: Cover artist, asks: "Who designed the cover of <it>?", says: "has a cover by <> | <its> jacket was designed by <>"}
background:
- - What is an imprint, anyway?
  - The name on a book's spine is rarely that of the company which pays the printer. An imprint is a list with its own editors and taste, sharing a warehouse and a sales force with its siblings.
  - Readers seldom notice them, but booksellers do, and will order an unknown author on the strength of one.
- - How to tell a first edition
  - Start with the back of the title page. A row of numbers that includes a one usually marks the first printing, though every house has its quirks.
  - Condition counts for more than age. A torn jacket can halve the price, according to dealer <person>.
- - The reading group that has met for forty years
  - It began in a kitchen in <town> with five members and one rule, that nobody may speak who has not finished the book.
  - They have since got through more than four hundred novels, and agreed about roughly six.
