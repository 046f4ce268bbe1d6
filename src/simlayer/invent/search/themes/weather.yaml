about: A network of automatic weather stations, their data loggers and the regional offices that run them
topic: weather
sites: [Isobar, Rain Gauge, Observer, Forecast]
words:
  digit: (0|1|2|3|4|5|6|7|8|9)
tables:
  office:
    noun: weather office
    kind: organisation
    rows: 30
    the: true
    names: <town> (Weather Office|Observatory)
    is: a regional office of the weather service of <region>
    notes:
    - <it> (still launches a balloon every morning|answers farmers' questions by telephone).
    - The handwritten ledgers of <it> are being typed up by volunteers.
    columns:
      chief: {text: <person>, label: Chief observer, asks: "Who is the chief observer of <it>?", says: "<its> chief observer is <> | reports to <>"}
      records: {year: [1850, 1950], label: First year of records, asks: "In what year do the records of <it> begin?", says: "has kept records since <> | <its> records begin in <>"}
      radio: {number: [136, 174], step: 0.025, label: Radio frequency (MHz), asks: "On what frequency does <it> broadcast, in MHz?", says: "broadcasts on <> MHz | can be heard on <> MHz"}
  logger:
    noun: data logger
    reviewed: true
    rows: 44
    the: true
    code: upper
    names: <object>-<digit><digit><digit> | (dl|mx|ws|cr)<digit><digit><digit>
    variants: <name>(s|x) | <name>-mk2
    is: (a data logger for weather stations|a solar-powered data logger)
    notes:
    - <it> keeps recording when the link is down, and catches up later.
    - <it> has survived (lightning|being buried in snow|a family of mice).
    views:
    - I can change the battery of <it> with gloves on, which is all I ask.
    - The manual of <it> (is a model of its kind|leaves out the one thing you need).
    columns:
      memory: {number: [64, 8192], step: 16, label: Memory (kB), most: roomiest, asks: "How many kilobytes of memory does <it> have?", says: "has <> kB of memory | stores up to <> kilobytes"}
      protocol: {text: "(2|3|4).<digit>.<digit> | (1|2).1<digit>.<digit>", code: lower, label: Protocol version, asks: "Which version of the protocol does <it> speak?",
        says: "speaks version <> of the protocol | <its> protocol version is <>"}
      approved: {year: [1994, 2008], label: Year approved, asks: "In what year was <it> approved?", says: "was approved in <> | passed its trials in <>"}
      battery: {number: [6, 90], label: Battery life (weeks), asks: "How many weeks does the battery of <it> last?", says: "lasts <> weeks on one battery | <its> battery is good for <> weeks"}
  station:
    noun: weather station
    rows: 240
    code: lower
    names: <town> (north|south|pier|ridge|farm) | <town>_0<digit> | <town>
    variants: <name>-(2|old|b) | upper-<name>
    is: (an automatic weather station|an unstaffed weather station|a climate station) in <region>
    notes:
    - <it> stands (in a school garden|at the edge of an airfield|on a farmer's land).
    - The record of <it> has a gap of <few> weeks, after a storm.
    - A growing hedge has begun to shelter <it> from the wind.
    - <it> (reports every ten minutes|is visited twice a year).
    - Sheep have had to be fenced away from <it>.
    - <it> often has the coldest night of its district.
    views:
    - I check <it> every morning before I decide about the bicycle.
    - I walked up to <it> once, and it is smaller than you would think.
    - <it> always reads a little warmer than my garden.
    news:
    - <name> back on the air // <it> is reporting again after repairs on <weekday>.
    - Gale damages <name> // <it> lost its mast in high winds last <month>.
    columns:
      office: {ref: office, label: Operator, asks: "Which office runs <it>?", of: "the office that runs <it>", which: "run by <>", says: "is run by <> | is in the care of <>"}
      logger: {ref: logger, label: Logger, asks: "Which data logger does <it> use?", of: "the data logger of <it>", which: "fitted with <>", says: "is fitted with <> | <its> logger is <>"}
      height: {number: [2, 2400], label: Elevation (m), most: highest, least: lowest, asks: "How many metres above sea level is <it>?", says: "stands <> m above sea level | <its> elevation is <> metres"}
      installed: {date: [1996, 2021], after: {logger.approved: [1, 20]}, label: Date installed, most: newest, least: oldest, asks: "On what date was <it> installed?",
        says: "was installed on <> | sent its first report on <>"}
      call_sign: {text: "(vk|zr|lq|ox)<digit>-<digit><digit><digit>", code: upper, label: Call sign, asks: "What is the call sign of <it>?", says: "has the call sign <> | identifies itself as <>"}
      rain: {number: [310, 2900], step: 0.1, label: Yearly rainfall (mm), most: wettest, least: driest, asks: "How many millimetres of rain does <it> get in a year?",
        says: "gets <> mm of rain a year | <its> yearly rainfall is <> mm"}
background:
- - Where to put a thermometer
  - Over short grass, in a white slatted box, well away from walls. Anywhere else it measures the wall.
- - Why rain gauges read too low
  - Wind lifts the drops over the funnel, and some of what lands there dries before it is counted. Snow is worse.
  - Observer <person> has spent years comparing gauges in a pit with those on a post.
