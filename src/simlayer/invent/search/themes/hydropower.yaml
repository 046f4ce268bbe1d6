about: Rivers, the dams on them and the utilities that own those
topic: hydropower
sites: [Spillway, Headwater, Grid Watch, Millrace]
tables:
  river:
    noun: river
    the: true
    rows: 42
    names: River <word> | <town> Water
    is: a river (in|of) <region>
    notes:
    - <it> runs highest in spring, when the snow comes off the hills.
    - Timber was floated down <it> until the roads improved.
    - Otters have returned to <it> after a long absence.
    - The upper reaches of <it> are popular with canoeists.
    views:
    - I learned to (swim|fish) in <it>, and I can still feel the cold.
    - We walked <it> from source to mouth one (summer|autumn), and I would do it again.
    news:
    - Flood warning lifted on <name> // Levels on <it> were falling on <weekday> after a night of heavy rain.
    columns:
      length: {number: [70, 640], label: Length (km), asks: "How long is <it>, in kilometres?", says: "is <> km long | flows for <> kilometres"}
      basin: {number: [18, 60], per: length, step: 10, label: Basin area (square km), asks: "How many square kilometres does <it> drain?",
        says: "drains <> square kilometres | <its> basin covers <> square km"}
      mouth: {text: <town>, label: Town at mouth, asks: "At which town does <it> reach the sea?", says: "(reaches|meets) the sea at <> | <its> mouth is at <>"}
      fish: {choice: [salmon, grayling, brown trout, pike, eel, char, sturgeon], label: Best-known fish, asks: "Which fish is <it> best known for?",
        says: "is best known for its <> | anglers come to <it> for <>"}
  utility:
    noun: utility
    kind: organisation
    rows: 28
    names: <word> (Energy|Power) | <town> (Electric|Hydro)
    is: an electricity (company|supplier) in <region>
    notes:
    - <it> is (partly|wholly) owned by the towns it serves.
    - <it> has begun to add (wind farms|battery storage) to its portfolio.
    news:
    - <name> to hold prices this winter // <it> said on <weekday> that full reservoirs would let it leave tariffs unchanged.
    columns:
      founded: {year: [1896, 1950], label: Year founded, asks: "In what year was <it> founded?", says: "was founded in <> | first sold electricity in <>"}
      customers: {number: [28000, 1900000], step: 1000, label: Customers, asks: "How many customers does <it> supply?",
        says: "supplies <> customers | sends bills to <> homes and businesses"}
      chair: {text: <person>, label: Chair, asks: "Who chairs <it>?", says: "is chaired by <> | <> heads the board"}
  dam:
    noun: dam
    the: true
    rows: 230
    names: <town> Dam | <object> (Falls|Gorge) Dam | <surname> (Barrage|Weir) | Lake <word> Dam
    is: a hydroelectric dam in <region>
    notes:
    - The reservoir behind <it> covers a (hamlet|mill and its cottages), whose walls show in dry summers.
    - A road runs across the top of <it>, one lane at a time.
    - <it> has a fish ladder with a viewing window.
    - <it> is controlled remotely, and visited by staff twice a week.
    - Building <it> took (two years|far) longer than planned.
    - The turbine hall of <it> is decorated with (a tiled mural|a frieze of workers).
    - Silt is slowly reducing the storage behind <it>.
    - Guided tours of <it> run on summer weekends.
    - <it> was opposed at the time by (farmers|anglers|nearly everyone upstream).
    views:
    - Standing at the foot of <it> made me feel very small indeed.
    - I was lucky enough to see <it> with the spillway open, and got soaked.
    - The tunnels inside <it> are cold even in July, so take a jumper.
    - I know it is only infrastructure, but I find <it> beautiful.
    news:
    - <name> passes safety review // Inspectors have found <it> to be in good order after a year-long study.
    - Turbine overhaul starts at <name> // <it> will run at reduced output until <month> while worn parts are replaced.
    columns:
      river: {ref: river, label: River, asks: "Which river is <it> on?", of: "the river that <it> holds back", which: "(on|built across) <>",
        says: "(holds back|impounds|stands across) <>"}
      owner: {ref: utility, label: Owner, asks: "Who owns <it>?", of: "the utility that owns <it> | the owner of <it>", which: "owned by <>",
        says: "(is owned by|belongs to) <> | power from <it> is sold by <>"}
      completed: {year: [1922, 2012], after: {owner.founded: [3, 110]}, label: Year completed, least: oldest, most: newest, asks: "In what year was <it> completed?",
        says: "was (completed|finished) in <> | has been generating since <>"}
      height: {number: [16, 165], label: Height (m), most: tallest, least: lowest, asks: "How tall is <it>, in metres?", says: "(is|stands) <> metres tall | rises <> m from its foundations"}
      power: {number: [0.5, 3.2], per: height, label: Capacity (MW), most: most powerful, asks: "What is the generating capacity of <it>, in megawatts?",
        says: "can (generate|produce) <> megawatts | is rated at <> MW"}
      design: {choice: [arch, gravity, buttress, rockfill, earthfill], label: Type, asks: "What type of dam is <it>?",
        says: "is of the <> type | was built to a <> design"}
      engineer: {text: <person>, label: Chief engineer, asks: "Who was the chief engineer of <it>?", says: "was engineered by <> | <its> chief engineer was <>"}
background:
- - How pumped storage works
  - When electricity is cheap, water is pumped to an upper lake. When demand peaks it is let down again through the same machines.
  - About a quarter of the energy is lost on the round trip, but no battery yet built can match the scale.
- - Do fish ladders work?
  - For strong swimmers going upstream, often yes. The greater problem is the young fish coming down, which follow the main current into the turbines.
  - Biologist <person> has had some success with screens and with releasing water at night.
- - When a dam reaches the end of its life
  - Concrete lasts a long time, but licences expire and reservoirs fill with mud. For small, old dams, removal can be cheaper than repair.
  - Rivers recover faster than expected. The arguments about the lost lake last much longer.
