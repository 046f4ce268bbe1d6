about: Films, the people who made them and the studios that paid for them
topic: cinema
sites: [Projection Room, Reel Notes, Final Cut, Matinee]
tables:
  studio:
    noun: studio
    kind: organisation
    rows: 20
    names: <word> (Pictures|Films) | <surname> (Brothers|Productions) | <adjective> Hill Studios
    is: (an independent film studio|a film production company) in <region>
    notes:
    - <its> back lot has stood in for (half the capitals of the world|a desert, a dockyard and the moon).
    - <it> (came close to bankruptcy|changed hands twice) after a run of expensive flops.
    - <it> is known for giving first-time directors (a free hand|small budgets and no interference).
    columns:
      founded: {year: [1919, 1975], label: Year founded, least: oldest, asks: "In what year was <it> set up?",
        says: "was (set up|founded) in <> | has been making films since <>"}
      stages: {number: [2, 19], label: Sound stages, asks: "How many sound stages does <it> have?",
        says: "has <> sound stages | <its> lot takes in <> sound stages"}
      head: {text: <person>, label: Head of production, asks: "Who is the head of production at <it>?",
        says: "<its> head of production is <> | production at <it> is overseen by <>"}
  director:
    noun: director
    kind: person
    rows: 32
    names: <person>
    is: a (film director|director and screenwriter|film-maker) from <region>
    notes:
    - <it> (started out|learned the trade) (cutting trailers|directing adverts|as a focus puller).
    - <it> (storyboards every shot|refuses to rehearse|shoots in sequence whenever money allows).
    - <its> films return again and again to (siblings|small towns|people who lie for good reasons).
    columns:
      born: {date: [1940, 1984], label: Date of birth, least: oldest, most: youngest, asks: "On what date was <it> born?",
        says: "was born on <> | <its> date of birth is given as <>"}
      hometown: {text: <town>, label: Home town, asks: "What is the home town of <it>?",
        says: "comes from <> | is a native of <> | <its> home town is <>"}
      awards: {number: [2, 23], label: Awards won, asks: "How many awards has <it> won?",
        says: "has (won|collected) <> awards | <its> tally of awards stands at <>"}
  composer:
    noun: composer
    kind: person
    rows: 22
    names: <person>
    is: a composer (of film music|who writes mainly for the screen)
    notes:
    - <it> (writes with pencil and paper|likes to start from the script, before a frame is shot).
    - <its> concert works are (seldom played|slowly finding an audience).
    columns:
      born: {year: [1938, 1980], label: Year of birth, asks: "In what year was <it> born?", says: "was born in <> | <its> year of birth is <>"}
      instrument: {choice: [piano, cello, organ, violin, clarinet, trumpet, harp, double bass], label: First instrument,
        asks: "Which instrument did <it> train on?", says: "trained on the <> | first studied the <> | <its> first instrument was the <>"}
      teacher: {text: <person>, label: Teacher, asks: "Who taught <it> composition?", says: "studied composition (with|under) <> | was a pupil of <>"}
  film:
    noun: film
    reviewed: true
    rows: 190
    names: The <adjective> <object> | The <object> of <town> | (Return to|Night Train to|Postcards from) <town> | A <object> for <given>
    is: a (feature film|full-length film|motion picture) (made|produced) in <region>
    notes:
    - Much of <it> was shot (at night|in a disused school|during the wettest summer in memory).
    - <it> (divided critics|opened quietly|was nearly shelved) but found its audience on (television|video).
    - <its> ending was (reshot|rewritten) after a disastrous preview in <town>.
    - <it> gave <person> a first (speaking|leading) part.
    - A restored print of <it> (toured art houses|was shown at a festival in <town>) to (full houses|warm reviews).
    - <its> script went through (eleven|fourteen|more than twenty) drafts.
    - <it> is loosely based on (a radio play|a newspaper story|an unfinished novel).
    - <its> poster, showing (an empty chair|two figures on a jetty|a single lit window), has been widely imitated.
    - The lead in <it> was recast (a week into shooting|at the last minute).
    views:
    - I first saw <it> (far too young|on a plane|in an empty cinema) and have never quite shaken it off.
    - The middle of <it> (sags badly|drags a little), but the last reel makes up for everything.
    - I would watch <it> again just for the (kitchen|wedding|railway station) scene.
    - <it> trusts its audience, which is rarer than it should be.
    - Nobody I have shown <it> to agrees about what the ending means.
    news:
    - <name> (returns to cinemas|gets a re-release) // <it> will be back on the big screen in <month>, in a new transfer from the negative.
    - Lost (scenes|footage) from <name> found in (attic|archive) // Several cans of material cut from <it> have turned up in <town>.
    - Stage version of <name> (announced|in the works) // <it> is being adapted for the theatre by <person>.
    columns:
      director: {ref: director, label: Director, asks: "Who directed <it>?", of: "the director of <it> | the person who directed <it>",
        which: "directed by <>", says: "was directed by <> | <> was in the director's chair"}
      studio: {ref: studio, label: Studio, asks: "Which studio made <it>?", of: "the studio (behind|that made) <it>",
        which: "(produced|made) by <>", says: "was (produced|financed) by <> | the money for <it> came from <>"}
      composer: {ref: composer, label: Composer, asks: "Who scored <it>?", of: "the composer who scored <it>", which: "scored by <>",
        says: "was scored by <> | has music by <> | <its> score is the work of <>"}
      released: {year: [1976, 2021], after: {director.born: [26, 70], composer.born: [24, 80]}, label: Release year, most: most recent, least: earliest,
        asks: "In what year was <it> released?", says: "(was released|came out|reached cinemas) in <> | <its> premiere was held in <>"}
      minutes: {number: [78, 172], label: Running time (minutes), most: longest, least: shortest, asks: "How many minutes does <it> run?",
        says: "(runs for|lasts|clocks in at) <> minutes | has a running time of <> minutes"}
      admissions: {number: [21000, 3200000], step: 1000, label: Tickets sold, most: most-watched, asks: "How many cinema tickets did <it> sell?",
        says: "sold <> tickets | drew <> paying customers | admissions for <it> reached <>"}
background:
- - What a film restorer actually does
  - Most of the job is inspection. Every splice is checked by hand before a reel goes near a scanner, and a shrunken negative may need weeks in a humid cabinet.
  - The hard questions come later. Restorer <person> says the temptation is always to fix things that audiences saw on the first night.
- - The slow return of the small-town cinema
  - A decade ago the picture house in <town> was a carpet warehouse. It now shows films five nights a week, staffed by volunteers.
  - Digital projection made this possible. Without prints to ship, a hall with sixty seats can open a film on the same day as the capital.
- - Why box-office figures mislead
  - Ticket prices rise, so any list ranked by takings flatters recent films. Historians prefer to count admissions.
  - Even those are shaky for early decades, when exhibitors had good reason to under-report a full house.
