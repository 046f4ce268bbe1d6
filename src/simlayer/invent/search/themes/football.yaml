about: Football clubs, their grounds, their players and the academies that trained them
topic: football
sites: [Touchline, Half Time, The Terrace, Far Post]
tables:
  ground:
    noun: stadium
    reviewed: true
    rows: 30
    names: <surname> (Park|Field|Stadium) | <word> Arena | <object> Lane
    is: a football (ground|stadium) in <region>
    notes:
    - <its> (north|east|main) stand was rebuilt after (storm damage|a safety inspection).
    - <it> hosts (concerts|a school sports day|a dog show) in the close season.
    - The pitch at <it> slopes (noticeably|gently) towards the (river|railway) end.
    - Visiting supporters at <it> are given (an uncovered corner|the stand behind the goal).
    views:
    - <it> is the coldest place I have ever watched a match.
    - Under floodlights, <it> has an atmosphere that bigger grounds would envy.
    news:
    - New floodlights for <name> // <it> will have its ageing lights replaced before next season.
    columns:
      opened: {year: [1902, 2015], label: Year opened, least: oldest, asks: "In what year did <it> open?",
        says: "opened in <> | staged its first match in <>"}
      seats: {number: [2400, 46000], label: Capacity, most: largest, asks: "How many spectators does <it> hold?",
        says: "holds <> spectators | has a capacity of <> | a full house at <it> is <> people"}
      architect: {text: <person>, label: Architect, asks: "Who designed <it>?", says: "was designed by <> | <its> architect was <>"}
  club:
    noun: football club
    kind: organisation
    rows: 28
    names: <town> (United|Rovers|Athletic|Wanderers|Town) | (Sporting|Racing|Dynamo) <town>
    is: a (professional|semi-professional) football club in <region>
    notes:
    - <it> began as a (works|church|railwaymen's) team.
    - <its> supporters own a (small|quarter) share in the club.
    - <it> is remembered for a cup run that ended (on penalties|in a snowstorm).
    news:
    - <name> freezes season ticket prices // <it> will not raise prices next season, the board said on <weekday>.
    columns:
      founded: {year: [1878, 1962], label: Year formed, least: oldest, asks: "In what year was <it> formed?",
        says: "was formed in <> | traces its history back to <>"}
      ground: {ref: ground, label: Home ground, asks: "Where does <it> play at home?", of: "the home ground of <it>", which: "based at <>",
        says: "plays its home (games|matches) at <> | <its> home ground is <>"}
      coach: {text: <person>, label: Head coach, asks: "Who is the head coach of <it>?", says: "is coached by <> | <> picks the team"}
      colour: {choice: [claret, navy, amber, scarlet, sky blue, maroon, orange, purple], label: Shirt colour,
        asks: "What colour are the home shirts of <it>?", says: "plays in <> shirts | <its> home shirts are <>"}
  academy:
    noun: academy
    kind: organisation
    rows: 24
    names: <surname> Football School | <town> Youth Academy | <word> Sports Institute
    is: a (residential|part-time) school for young footballers
    notes:
    - <it> insists that pupils finish their exams before signing for anyone.
    - <its> scouts cover (every school tournament in the district|the islands as well as the mainland).
    columns:
      founded: {year: [1955, 1996], label: First intake, asks: "In what year did <it> take its first pupils?",
        says: "took its first pupils in <> | has been training players since <>"}
      places: {number: [35, 260], label: Pupils, most: largest, asks: "How many pupils does <it> have?", says: "has <> pupils | enrolment at <it> stands at <>"}
      director: {text: <person>, label: Director, asks: "Who directs <it>?", says: "is (led|directed) by <> | <its> director is <>"}
  player:
    noun: player
    kind: person
    rows: 230
    names: <person>
    is: a (footballer|professional footballer) (from|playing in) <region>
    notes:
    - <it> missed most of one season with (a knee injury|a broken ankle|a shoulder problem).
    - <it> (nearly chose|was also a promising junior in) (handball|athletics|tennis).
    - <it> is studying for (coaching badges|a degree in accounting|a physiotherapy diploma).
    - Supporters have a song about <it>, little of which can be printed.
    - <it> (turned down a move abroad|spent a season on loan) early on and has no regrets.
    - <it> is (always the last off the training pitch|superstitious about boots|a noisy presence in the dressing room).
    views:
    - I have a shirt with <its> name on the back, and I am too old for that sort of thing.
    - On a good day <it> is worth the ticket alone.
    - I watched <it> (in a cup tie|in a pre-season friendly) and came away (converted|unconvinced).
    - <it> reads the game better than anyone else in the side, if you ask me.
    news:
    - <name> signs (new|extended) contract // <it> has agreed terms for another (two|three) seasons.
    - <name> (back in training|nearing return) // <it> rejoined the squad on <weekday> after <few> weeks out.
    - <name> (named|voted) player of the month // <it> topped the supporters' poll for <month>.
    columns:
      born: {date: [1988, 2003], label: Date of birth, most: youngest, least: oldest, asks: "What is the date of birth of <it>?",
        says: "was born on <> | <its> date of birth is <>"}
      club: {ref: club, label: Club, asks: "Who does <it> play for?", of: "the club that <it> plays for", which: "(on the books of|signed to) <>",
        says: "plays for <> | is under contract (with|at) <> | is in the first-team squad at <>"}
      academy: {ref: academy, label: Academy, asks: "Where did <it> train as a junior?", of: "the academy that trained <it>", which: "trained at <>",
        says: "came through <> | is a graduate of <> | learned the game at <>"}
      position: {choice: [goalkeeper, centre back, full back, winger, striker, holding midfielder, playmaker], label: Position,
        asks: "In which position does <it> play?", says: "(plays|lines up) as a <> | is normally used as a <>"}
      height: {number: [163, 196], label: Height (cm), most: tallest, least: shortest, asks: "How tall is <it>, in centimetres?",
        says: "(stands|is) <> cm tall | is listed at <> cm"}
      games: {number: [14, 190], label: League appearances, most: most experienced, asks: "How many league appearances has <it> made?",
        says: "has made <> league appearances | has played <> times in the league"}
background:
- - How the transfer window works
  - Clubs may register new players only during two periods of the year. Deals can be agreed at any time, but the paperwork has to reach the league before the deadline.
  - Free agents are the exception, which is why an injury crisis in <month> tends to revive a few careers.
- - In praise of the groundhopper
  - Some supporters follow a team, and others follow the grounds. <person> has seen a match at every senior stadium in <region> and is now working through the village leagues.
  - The rules are personal but strict. Most agree that a visit counts only if you stay to the final whistle.
- - What happens to the players who don't make it
  - Of every hundred children who join an academy, perhaps one will earn a living from the game. The better schools say so on the first day.
  - Former pupils turn up as referees, teachers and analysts. Many say the discipline was worth having anyway.
