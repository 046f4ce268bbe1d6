about: Ferries, the yards that built them and the companies that run them
topic: ferries
sites: [Slipway, Deck Log, Gangway, Short Sea]
tables:
  shipyard:
    noun: shipyard
    short: yard
    kind: organisation
    rows: 22
    names: <surname> (Shipbuilding|Marine|& Sons) | <town> (Dockyard|Slipways)
    is: a (shipyard|builder of passenger vessels) on the coast of <region>
    notes:
    - <it> fills the gaps between orders with (winter refits|work on fishing boats|steelwork for bridges).
    - <its> (blue|yellow|rust-red) gantry crane can be seen from miles out.
    - Launch days at <it> are (still|) something of a local holiday.
    columns:
      founded: {year: [1860, 1958], label: Year founded, least: oldest, asks: "In what year was <it> founded?",
        says: "was (founded|established) in <> | has been building ships since <> | <it> laid its first keel in <>"}
      workers: {number: [90, 1900], step: 5, label: Workforce, asks: "How many people work at <it>?",
        says: "employs <> people | has <> (workers|people) on the payroll | <its> workforce stands at <>"}
      manager: {text: <person>, label: Yard manager, asks: "Who manages <it>?",
        says: "is (managed|run) by <> | day-to-day work at <it> is in the hands of <>"}
  port:
    noun: port
    rows: 24
    names: <town> (Harbour|Quay|Pier) | Port <surname>
    is: a (ferry port|sheltered harbour|passenger port) in <region>
    notes:
    - <it> is (awkward|hard) to enter in a (northerly|westerly|south-easterly) gale.
    - The waiting room at <it> doubles as (a gallery|the post office|a tourist office).
    - <it> has to be dredged every <few> years.
    - Anglers (line|crowd) the breakwater at <it> on summer evenings.
    views:
    - I have spent more hours waiting at <it> than I care to count.
    - The (chip van|coffee kiosk) at <it> almost makes a delay worthwhile.
    news:
    - New ramp (planned|approved) for <name> // <it> is to get a wider vehicle ramp under plans published on <weekday>.
    columns:
      berths: {number: [2, 14], label: Berths, asks: "How many berths does <it> have?",
        says: "has <> berths | can take vessels at <> berths"}
      depth: {number: [4.5, 13], step: 0.1, label: Channel depth (m), most: deepest, asks: "How deep is the channel at <it>, in metres?",
        says: "has a channel <> metres deep | <its> approach is (dredged|kept) to <> m"}
      master: {text: <person>, label: Harbour master, asks: "Who is the harbour master at <it>?",
        says: "<its> harbour master is <> | <> (serves as|holds the post of) harbour master"}
  operator:
    noun: ferry company
    kind: organisation
    rows: 24
    names: <town> (Ferries|Line|Seaways) | <surname> (Shipping|Navigation) | <word> Line
    is: a (ferry company|passenger shipping firm) serving the (islands|coast) of <region>
    notes:
    - <it> sells discounted season tickets to island residents.
    - <its> funnels carry a (green|white|gold) (band|star|diamond).
    - <it> also carries the mail, and (milk|livestock|newspapers) on the early boat.
    views:
    - I have (never had a bad crossing|had mixed luck) with <it>.
    news:
    - <name> adds late (sailing|boat) // <it> will run an extra evening crossing from <month>, after pressure from commuters.
    columns:
      founded: {year: [1885, 1968], label: Year founded, least: oldest, asks: "In what year did <it> start trading?",
        says: "began trading in <> | has been in business since <> | <its> first timetable came out in <>"}
      office: {text: <town>, label: Head office, asks: "In which town does <it> have its head office?",
        says: "(has|keeps) its head office in <> | is (headquartered|based) in <>"}
      passengers: {number: [60000, 2400000], step: 1000, label: Annual passengers, most: busiest, asks: "How many passengers does <it> carry in a year?",
        says: "carries <> passengers a year | <its> yearly traffic comes to <> passengers"}
      hub: {ref: port, label: Main port, asks: "Which is the main port of <it>?", of: "the main port of <it>", which: "whose main port is <>",
        says: "uses <> as its main port | runs most of its services out of <>"}
  ferry:
    noun: ferry
    reviewed: true
    the: true
    rows: 170
    names: <town> (Belle|Castle|Princess|Star|Trader) | (Pride|Maid|Spirit) of <town> | <adjective> (Heron|Swan|Otter|Falcon|Tide|Wren) | Lady <word>
    is: a (car ferry|passenger and vehicle ferry|coastal ferry) in service in <region>
    notes:
    - <it> goes into dry dock every (January|February|November) for (survey|overhaul).
    - <its> (forward|upper) lounge was (refitted|enlarged) after complaints about (draughts|the seating).
    - <it> once (towed a disabled yacht to safety|stood by a burning trawler|carried a circus, elephant included).
    - <it> appears (briefly |)in a television (drama|advert) and on countless postcards.
    - Crews know <it> as (a good sea boat|a handful in a crosswind|slow to answer the helm).
    - <its> bell was a gift from the (schoolchildren|fishermen|council) of <town>.
    - A (model|painting) of <it> is on show in the maritime museum at <town>.
    - <it> was laid up for most of one (summer|winter) waiting for a (gearbox|crankshaft|bow thruster).
    - <it> is sometimes chartered for (weddings|birdwatching trips|firework cruises).
    views:
    - I crossed on <it> in (thick fog|a flat calm|a real blow) last <month> and (loved every minute|was glad to get off).
    - The (bacon rolls|soup|coffee) on <it> would be my main reason to go again.
    - <it> (rattles|creaks|hums) in a way I find oddly comforting.
    - I always head for the (stern|top deck) on <it>, whatever the weather.
    - My children think <it> is the best part of the holiday.
    news:
    - <name> (back in service|returns) after (refit|repairs) // <it> resumed sailings on <weekday> after <few> weeks out of action.
    - <name> crew (praised|honoured) for rescue // The crew of <it> have been commended for picking up two (kayakers|anglers) in <month>.
    - Open day (planned|announced) aboard <name> // <it> will open its bridge and engine room to visitors for one weekend in <month>.
    columns:
      operator: {ref: operator, label: Operator, asks: "Which company operates <it>?", of: "the company that (operates|runs) <it>",
        which: "(operated|run) by <> | in the fleet of <>", says: "is operated by <> | sails (for|under the flag of) <> | belongs to the fleet of <>"}
      builder: {ref: shipyard, label: Builder, asks: "Who built <it>?", of: "the (yard|shipyard) that built <it>", which: "built by <>",
        says: "was built by <> | came off the slip at <> | the order for <it> went to <>"}
      launched: {year: [1972, 2020], label: Year launched, most: newest, least: oldest, asks: "In what year was <it> launched? | What year did <it> first take to the water?",
        says: "was launched in <> | first took to the water in <> | <its> launch took place in <>"}
      length: {number: [32, 148], step: 0.1, label: Length (m), most: longest, least: shortest, asks: "How long is <it>, in metres?",
        says: "is <> metres long | measures <> m from bow to stern | has an overall length of <> metres"}
      capacity: {number: [5, 9], per: length, step: 5, label: Passenger capacity, asks: "How many passengers can <it> carry?",
        says: "(can carry|is certified for|has room for) <> passengers | on a full sailing <it> takes <> people"}
      speed: {number: [10, 24], step: 0.5, label: Service speed (knots), most: fastest, asks: "What is the service speed of <it>, in knots?",
        says: "cruises at <> knots | has a service speed of <> knots | makes <> knots in normal service"}
background:
- - Why ferries are cancelled on sunny days
  - Passengers often assume that a clear sky means a safe crossing. The trouble is usually at the far end, where a swell left over from yesterday's wind can make it impossible to hold a ship against the ramp.
  - The decision rests with the master alone. Timetables in <region> allow for a few lost days each winter, and islanders learn to keep a full freezer.
- - A beginner's guide to tonnage
  - Gross tonnage has nothing to do with weight. It measures enclosed volume, which is why a boxy car ferry can outrank a warship that would sink it on the scales.
  - For most travellers the useful figures are length and passenger capacity. The second can change with the season, since it depends on the number of crew aboard.
- - Can batteries replace diesel on short crossings?
  - A boat that returns to the same berth every half hour is close to the ideal electric vehicle. The difficulty is ashore, where the grid was built for a village.
  - Engineer <person> expects the shortest routes to switch first. Longer ones will probably run hybrids for another generation.
