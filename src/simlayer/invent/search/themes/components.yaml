about: Electronic components, their makers and the circuit boards that use them
topic: electronics
sites: [Breadboard, Pinout, Solder, Bench]
words:
  digit: (0|1|2|3|4|5|6|7|8|9)
  letter: (a|c|d|f|h|k|m|n|p|r|s|t|v|x|z)
tables:
  maker:
    noun: chip maker
    short: firm
    kind: organisation
    rows: 16
    names: <word> (Semiconductor|Microdevices|Silicon) | <surname> Electronics
    is: a (maker of integrated circuits|semiconductor firm) in <region>
    notes:
    - <it> (still sends free samples to students|is known for unusually readable data sheets).
    - <it> began by making parts for (hearing aids|railway signals|radio sets).
    columns:
      founded: {year: [1958, 1996], label: Year founded, asks: "In what year was <it> founded?", says: "was founded in <> | has been making chips since <>"}
      plant: {text: <town>, label: Main plant, asks: "In which town is the main plant of <it>?", says: "<its> main plant is in <> | makes most of its wafers in <>"}
      engineers: {number: [40, 2600], step: 5, label: Engineers, asks: "How many engineers work for <it>?", says: "employs <> engineers | has <> engineers on its staff"}
  chip:
    noun: chip
    rows: 70
    the: true
    code: upper
    names: <letter><letter><digit><digit><digit><digit> | <letter><letter><letter>-<digit><digit><digit>
    variants: <name>(b|e|l) | <name>-(q1|lp|xt)
    is: (a microcontroller|a low-power microcontroller|a mixed-signal controller)
    notes:
    - <it> (was hard to get during the shortage|is often counterfeited), so buy from a known dealer.
    - An erratum for <it> describes a fault in (the watchdog|the second timer|the sleep mode).
    - <it> (can be soldered by hand, with care|needs very few parts around it).
    columns:
      maker: {ref: maker, label: Manufacturer, asks: "Which firm manufactures <it>?", of: "the manufacturer of <it>", which: "manufactured by <>",
        says: "is (manufactured|fabricated) by <> | comes from the catalogue of <>"}
      clock: {number: [8, 480], label: Clock speed (MHz), most: fastest, least: slowest, asks: "What is the clock speed of <it>, in MHz?", says: "runs at <> MHz | is clocked at <> MHz"}
      current: {number: [0.4, 38], step: 0.1, label: Supply current (mA), asks: "How many milliamps does <it> draw?", says: "draws <> mA | <its> supply current is <> mA"}
      housing: {text: "(qfn|tqfp|sop|bga)-(16|20|24|28|32|44|48|64)", code: upper, label: Housing, asks: "Which housing does <it> come in?",
        says: "comes in <> housings | <its> housing is <>"}
      introduced: {year: [1997, 2018], label: Year introduced, most: newest, least: oldest, asks: "In what year was <it> introduced?", says: "was introduced in <> | first shipped in <>"}
  board:
    noun: circuit board
    reviewed: true
    rows: 230
    code: lower
    names: <word> (dev|kit|io|node) | <object><digit><digit> | <adjective> <object>
    variants: <name>-(mini|plus|lite|r2) | micro-<name>
    is: (a development board|a small board for hobbyists|an evaluation board|a board for battery-powered sensors)
    notes:
    - <it> (fits a standard breadboard|has mounting holes in all four corners).
    - The schematics of <it> are published under an open licence.
    - Early batches of <it> had (two pins labelled the wrong way round|a weak connector).
    - <it> is used in (evening classes|several university courses).
    - <it> is sold (with and without headers|in packs of five).
    - Several cases for <it> can be printed at home.
    views:
    - I had <it> blinking a light within ten minutes.
    - I have (three|a drawer full) of them, and <it> is the one I reach for first.
    - The examples that come with <it> are (excellent|badly out of date).
    - I let the smoke out of <it> on the first evening, which was my own fault.
    news:
    - <name> back in stock // <it> can be ordered again after a gap of <few> months.
    - Schools to get <name> // <it> has been chosen for a teaching scheme that starts in <month>.
    columns:
      chip: {ref: chip, label: Processor, asks: "Which chip is <it> built around?", of: "the processor of <it>", which: "built around <>",
        says: "is built around <> | <its> processor is <>"}
      firmware: {text: "(1|2|3|4|5).<digit>.<digit> | (0|1|2).1<digit>.<digit> | (1|2|3).<digit>.<digit>-(rc1|rc2|beta)", code: lower, label: Firmware,
        asks: "Which firmware does <it> ship with? | What is the firmware version of <it>?", says: "ships with firmware <> | <its> current firmware is <>"}
      weight: {number: [3, 140], step: 0.5, label: Weight (g), most: heaviest, least: lightest, asks: "How many grams does <it> weigh?", says: "weighs <> g | tips the scales at <> grams"}
      designer: {text: <person>, label: Designer, asks: "Who designed <it>?", says: "was laid out by <> | <its> designer is <>"}
      stock: {number: [120, 48000], label: Units sold, most: best-selling, asks: "How many units of <it> have been sold?", says: "has sold <> units | sales of <it> stand at <> units"}
background:
- - How to read a data sheet
  - The first page is an advertisement. The tables further in say what the part is promised to do, and at what temperature.
  - Check the letters at the end of the part number, since two parts that differ only there may not be interchangeable.
- - Why your circuit resets when the motor starts
  - A motor draws a burst of current, and the supply sags for a moment. A capacitor close to the chip usually cures it.
