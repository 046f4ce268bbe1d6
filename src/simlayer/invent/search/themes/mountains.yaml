about: Mountain ranges, their peaks, and the routes and huts that climbers use
topic: mountaineering
sites: [Cairn, Ridge Line, Base Camp, The Belay]
tables:
  range:
    noun: mountain range
    the: true
    rows: 7
    names: <word> (Range|Massif) | <town> Chain
    is: a mountain range in <region>
    notes:
    - The weather in <it> can turn within the hour.
    - Shepherds still take flocks up into <it> each summer.
    - The glaciers of <it> have shrunk markedly within living memory.
    columns:
      length: {number: [40, 380], label: Length (km), asks: "How many kilometres long is <it>?", says: "(stretches|extends) for <> km | is <> kilometres from end to end"}
      rock: {choice: [granite, limestone, gneiss, dolomite, schist, basalt], label: Main rock, asks: "What rock is <it> mostly made of?",
        says: "consists mostly of <> | is built largely of <>"}
      protected: {year: [1925, 2005], label: Protected since, asks: "In what year did <it> become a national park?",
        says: "became a national park in <> | has had park status since <>"}
  club:
    noun: climbing club
    kind: organisation
    the: true
    rows: 12
    names: <town> (Alpine Club|Mountaineering Society)
    is: (a climbing club|an association of climbers and hill walkers) in <region>
    notes:
    - <it> runs a beginners' course every spring.
    - <its> annual dinner is said to be more dangerous than its meets.
    columns:
      founded: {year: [1868, 1925], label: Year founded, asks: "In what year was <it> founded?", says: "was founded in <> | held its first meet in <>"}
      members: {number: [180, 9400], label: Members, asks: "How many members does <it> have?", says: "has <> members | <its> membership stands at <>"}
      president: {text: <person>, label: President, asks: "Who is the president of <it>?", says: "<its> president is <> | is presided over by <>"}
  peak:
    noun: peak
    short: mountain
    rows: 48
    names: Mount <surname> | <object> (Peak|Horn|Tooth) | <word> Spire
    is: a (mountain|summit|prominent peak) in <region>
    notes:
    - <it> has two tops, and the lower is often mistaken for the summit.
    - Local tradition holds that <it> is (a sleeping giant|bad luck to point at).
    - On a clear day the sea is visible from <it>.
    - An iron (cross|marker) on <it> is regularly struck by lightning.
    views:
    - I have turned back on <it> twice, and I do not regret either time.
    - <it> looks impossible from the valley and only slightly less so close up.
    news:
    - Walkers rescued from <name> // Two people were flown off <it> on <weekday>, cold but unhurt.
    columns:
      range: {ref: range, label: Range, asks: "Which range is <it> in?", of: "the range that includes <it>", which: "in <>", says: "(belongs to|is part of) <> | rises in <>"}
      height: {number: [2650, 4480], label: Height (m), most: highest, least: lowest, asks: "How high is <it>, in metres?",
        says: "is <> metres high | reaches <> m | <its> summit is <> metres above sea level"}
      climbed: {year: [1811, 1904], label: Year first climbed, asks: "In what year was <it> first climbed?", says: "was first climbed in <> | had no recorded ascent until <>"}
      pioneer: {text: <person>, label: First to the summit, asks: "Who was the first to reach the top of <it>?",
        says: "the first person to stand on top of <it> was <> | <> led the first party to the summit"}
  hut:
    noun: hut
    reviewed: true
    the: true
    rows: 70
    names: <surname> (Hut|Refuge) | <town> Cabin
    is: a (mountain hut|staffed refuge for climbers) in <region>
    notes:
    - Supplies reach <it> by (helicopter|mule|a small cable lift).
    - <it> is staffed in summer, and a winter room is left unlocked.
    - Water at <it> comes from snowmelt and can run short by September.
    - <it> was (moved|strengthened) after an avalanche took off the porch.
    - Booking is essential at <it> on fine weekends.
    views:
    - The (soup|plum cake) at <it> is worth the walk by itself.
    - I did not sleep a minute at <it>, thanks to a snorer in the top bunk.
    - Sunset from the terrace of <it> is something I still think about.
    news:
    - Solar panels fitted at <name> // <it> has switched off its diesel generator for good.
    columns:
      peak: {ref: peak, label: Mountain, asks: "Which mountain is <it> on?", of: "the mountain on which <it> stands", which: "on the slopes of <>",
        says: "stands on the slopes of <> | is the usual base for <>"}
      club: {ref: club, label: Owner, asks: "Who owns <it>?", of: "the club that owns <it>", which: "(owned|maintained) by <>", says: "is (owned|maintained) by <>"}
      altitude: {number: [0.55, 0.8], per: peak.height, label: Altitude (m), most: highest, asks: "At what altitude is <it>, in metres?",
        says: "sits at <> metres | is perched at <> m"}
      beds: {number: [12, 140], label: Beds, most: largest, least: smallest, asks: "How many beds does <it> have?", says: "has <> beds | sleeps <> people"}
      built: {year: [1880, 2005], after: {club.founded: [3, 120]}, label: Year built, least: oldest, asks: "In what year was <it> built?", says: "(was built|went up) in <> | dates from <>"}
  route:
    noun: climbing route
    reviewed: true
    rows: 190
    names: <adjective> (Ridge|Pillar|Couloir|Staircase|Edge) | <object> (Buttress|Gully|Traverse) | <surname> Direct
    is: (an alpine climb|a multi-pitch climb|a mountain route) in <region>
    notes:
    - The crux of <it> comes (near the top|early, while the fingers are still cold).
    - <it> (dries quickly after rain|stays wet well into summer).
    - Loose rock is a hazard on <it> when other parties are above.
    - A few old pegs remain on <it>, none of which should be trusted.
    - Retreat from <it> is awkward after the halfway ledge.
    - <it> sees only a handful of ascents a year.
    - The start of <it> is marked by (a small cairn|a faded sling) and easily missed.
    views:
    - We did <it> in (perfect weather|gathering cloud) and got down just before dark.
    - I found <it> a good deal harder than the guidebook admits.
    - <it> has the best single pitch I have climbed, and several of the worst.
    - Take more (small gear|water) on <it> than you think you need.
    news:
    - Rockfall alters <name> // Climbers are being warned that part of <it> came down in <month>.
    - New anchors for <name> // Volunteers have replaced the rusting belays on <it>.
    columns:
      peak: {ref: peak, label: Mountain, asks: "Which mountain is <it> a route on?", of: "the mountain that <it> climbs", which: "on <>",
        says: "(climbs|takes a line up) the side of <> | is one of the ways up <>"}
      length: {number: [180, 1250], step: 10, label: Length (m), most: longest, least: shortest, asks: "How many metres of climbing does <it> have?",
        says: "(gives|involves) <> metres of climbing | is <> m long"}
      pitches: {number: [0.022, 0.034], per: length, label: Pitches, asks: "How many pitches does <it> have?", says: "has <> pitches | is usually climbed in <> pitches"}
      opened: {date: [1921, 2018], label: First ascent, most: newest, least: oldest, asks: "On what date was <it> first climbed?",
        says: "was first climbed on <> | <its> first ascent was completed on <>"}
      leader: {text: <person>, label: First leader, asks: "Who led the first ascent of <it>?", says: "was (put up|pioneered) by <> | <> led the original party"}
background:
- - Hut etiquette for first-timers
  - Boots stay in the porch, and lights go out at ten. Pack your bag the night before, because nobody loves the person rustling plastic at four in the morning.
  - Bring cash and a sheet liner, and carry your rubbish down with you.
- - Why mountains keep changing height
  - Early surveyors worked with angles taken from valleys many miles away, and the air bends light. Satellite measurements have moved some summits by ten metres or more.
  - A cap of ice adds its own uncertainty, so modern maps of <region> give the height of the rock.
- - Reading an avalanche bulletin
  - The number at the top is only a summary. The useful part says which slopes are loaded, at what height, and facing which way.
  - Most accidents happen at the middle of the scale, notes guide <person>, because that is when people still go out.
