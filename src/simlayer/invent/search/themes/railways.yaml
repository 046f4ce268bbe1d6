about: Railway lines, with their stations and viaducts
topic: railways
sites: [Signal Box, Branch Line, The Footplate, Permanent Way]
tables:
  company:
    noun: railway company
    kind: organisation
    rows: 8
    names: <word> (Rail|Trains) | <town> (Regional Railways|Transit)
    is: a (train operator|regional railway company) in <region>
    notes:
    - <it> carries bicycles free of charge outside the rush hour.
    - <its> punctuality has (improved|slipped) since the last timetable change.
    columns:
      formed: {year: [1948, 2004], label: Year formed, asks: "In what year was <it> formed?", says: "was formed in <> | has existed in its present form since <>"}
      trains: {number: [22, 340], label: Trains in fleet, asks: "How many trains does <it> own?", says: "owns <> trains | <its> fleet numbers <> trains"}
      chief: {text: <person>, label: Chief executive, asks: "Who is the chief executive of <it>?", says: "is headed by <> | <its> chief executive is <>"}
  line:
    noun: railway line
    the: true
    rows: 30
    names: <town> (Valley Line|Branch|Coast Line|Loop)
    is: a (railway line|rural railway|secondary railway route) in <region>
    notes:
    - <it> was built to carry (slate|timber|coal|milk), and passengers were an afterthought.
    - <it> has survived (two|three) attempts at closure.
    - Landslips shut <it> for (a few days|a week or so) in most wet winters.
    views:
    - Sit on the (left|right) going out along <it>, or you will miss the best of it.
    - I commuted on <it> for years and never tired of the view.
    news:
    - Buses replace trains on <name> // <it> will close for <few> weekends from <month> while track is renewed.
    columns:
      company: {ref: company, label: Operator, asks: "Who runs <it>?", of: "the company that runs <it>", which: "(run|operated) by <>",
        says: "is operated by <> | trains on <it> are provided by <>"}
      opened: {year: [1848, 1912], label: Year opened, least: oldest, asks: "In what year did <it> open to traffic?",
        says: "opened to traffic in <> | carried its first train in <>"}
      length: {number: [18, 210], step: 0.1, label: Length (km), most: longest, least: shortest, asks: "How long is <it>, in kilometres?",
        says: "is <> km long | (runs|stretches) for <> kilometres"}
      engineer: {text: <person>, label: Engineer, asks: "Which engineer laid out <it>?", says: "was laid out by <> | <its> route was surveyed by <>"}
  station:
    noun: station
    rows: 170
    names: <town> (Junction|Central|Halt|Road|Parkway|West|North)
    is: a (railway station|passenger station) in <region>
    notes:
    - <its> booking hall is now (a cafe|a second-hand bookshop|a bicycle workshop).
    - Volunteers look after the (flower beds|hanging baskets) at <it>.
    - <it> keeps its original (canopy|footbridge|clock), recently repainted.
    - <it> is (a good mile|some way) from the place it claims to serve.
    - The goods yard at <it> has become (a car park|housing|a builders' merchant).
    - <it> had a resident cat for many years, and has a plaque to prove it.
    - The ticket office at <it> is staffed (on weekday mornings only|until early evening).
    - A signal box still stands at the (north|south) end of <it>, though it no longer controls anything.
    views:
    - I once missed the last train at <it> and got to know it very well.
    - <it> is (spotless|a bit forlorn), and the waiting room is (always|never) warm.
    - Changing trains at <it> with luggage is not something I would recommend.
    - There is no better place than <it> to sit with a flask and watch nothing happen.
    news:
    - (Lifts|Ramps) promised for <name> // <it> is to get step-free access after a long campaign by passengers.
    - <name> wins best-kept station award // Judges praised <it> for its gardens and clear signs.
    columns:
      line: {ref: line, label: Line, asks: "Which line is <it> on?", of: "the line that serves <it>", which: "on <> | served by <>",
        says: "(is a stop|lies) on <> | is served by trains on <>"}
      opened: {year: [1848, 1990], after: {line.opened: [0, 30]}, label: Year opened, least: oldest, most: newest, asks: "In what year did <it> open?",
        says: "opened in <> | saw its first passengers in <> | trains have called at <it> since <>"}
      platforms: {number: [2, 7], label: Platforms, asks: "How many platforms does <it> have?", says: "has <> platforms | is laid out with <> platforms"}
      users: {number: [3000, 190000], per: platforms, step: 100, label: Annual passengers, most: busiest, least: quietest,
        asks: "How many passengers use <it> in a year?", says: "is used by <> passengers a year | handles <> journeys annually"}
      elevation: {number: [6, 740], label: Elevation (m), most: highest, asks: "How many metres above sea level is <it>?",
        says: "(stands|sits) <> m above sea level | is at an elevation of <> metres"}
  viaduct:
    noun: viaduct
    the: true
    rows: 110
    names: <town> Viaduct | <surname> Gorge Viaduct
    is: a railway viaduct in <region>
    notes:
    - Trains cross <it> at (reduced speed|walking pace) in high winds.
    - A (public footpath|cycle path|minor road) passes under <it>.
    - <it> is a protected monument, which makes repairs slow and costly.
    - (Peregrines|Jackdaws|Bats) have made a home in <it>.
    - The workers who built <it> lived in a camp whose outlines can still be traced.
    - <it> replaced a timber structure that (burned down|had begun to sway).
    views:
    - <it> is best seen (from the river bank|at sunrise|with mist in the valley), in my opinion.
    - I waited two hours to photograph a train on <it>, and it came while I was changing lenses.
    - You hardly notice <it> from the carriage, which seems a waste.
    news:
    - Repairs begin on <name> // Rope-access teams started work on <it> on <weekday>.
    columns:
      line: {ref: line, label: Line, asks: "Which line crosses <it>?", of: "the line that crosses <it>", which: "(on|along) <>",
        says: "carries <> | forms part of <>"}
      completed: {year: [1850, 1950], after: {line.opened: [4, 40]}, label: Year completed, least: oldest, asks: "In what year was <it> completed?",
        says: "was (completed|finished) in <> | has stood since <>"}
      spans: {number: [3, 27], label: Spans, asks: "How many spans does <it> have?", says: "has <> spans | crosses the valley in <> spans"}
      height: {number: [12, 64], label: Height (m), most: tallest, asks: "How high is <it>, in metres?", says: "is <> metres high | rises <> m above the valley floor"}
      material: {choice: [brick, sandstone, granite, wrought iron, limestone, steel], label: Material, asks: "What is <it> built of?",
        says: "is (built|made) of <> | <its> builders chose <>"}
background:
- - Why leaves really do stop trains
  - Crushed under a wheel, a wet leaf becomes a hard black film about as slippery as soap. Drivers must brake earlier and pull away more gently, and the timetable suffers.
  - Special trains blast the rails with water each night in autumn. Felling the trees would be cheaper, and a great deal less popular.
- - How passenger numbers are counted
  - Station figures come from ticket sales, not turnstiles. Season tickets are converted by a formula, and people who travel without paying do not exist.
  - This is why a tiny halt can double its traffic overnight when one family moves in nearby.
- - Walking the closed lines of <region>
  - Old trackbeds make forgiving footpaths, since no locomotive could manage a steep hill. Look for mileposts in the hedge and platforms under the nettles.
  - Tunnels are another matter. Most are sealed for good reason, and some now belong to bats.
