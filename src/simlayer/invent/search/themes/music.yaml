about: Bands, their albums, and the labels and studios behind them
topic: music
sites: [Liner Notes, B-Side, The Groove, Soundcheck]
tables:
  label:
    noun: record label
    kind: organisation
    rows: 9
    names: <object> Records | <word> (Recordings|Sound)
    is: an independent record label in <region>
    notes:
    - <it> grew out of (a market stall|a fanzine|a student radio show).
    - <it> splits profits evenly with its artists, on a one-page contract.
    columns:
      founded: {year: [1958, 1984], label: Year founded, asks: "In what year was <it> started?", says: "was started in <> | pressed its first single in <>"}
      owner: {text: <person>, label: Owner, asks: "Who owns <it>?", says: "is owned by <> | <its> proprietor is <>"}
      releases: {number: [90, 1400], label: Releases in catalogue, asks: "How many releases are in the catalogue of <it>?",
        says: "has put out <> releases | <its> catalogue runs to <> titles"}
  studio:
    noun: recording studio
    kind: organisation
    rows: 26
    names: <town> (Sound|Studios) | <adjective> Room Studios
    is: a recording studio in <region>
    notes:
    - <it> is housed in a former (chapel|dairy|cinema), which accounts for the echo.
    - <it> still keeps a tape machine in working order.
    - Sessions at <it> pause whenever a goods train goes past.
    columns:
      opened: {year: [1955, 1984], label: Year opened, asks: "In what year did <it> open?", says: "opened in <> | has been taking bookings since <>"}
      engineer: {text: <person>, label: House engineer, asks: "Who is the house engineer at <it>?", says: "<its> house engineer is <> | the desk at <it> is run by <>"}
      floor: {number: [35, 320], label: Live room (square metres), asks: "How many square metres is the live room at <it>?",
        says: "has a live room of <> square metres | <its> main room measures <> square metres"}
  band:
    noun: band
    rows: 44
    names: <adjective> <object> (Society|Club|Parade) | <town> (Collective|Social Club) | <word> Drive
    is: a (band|group) from <region>
    notes:
    - <it> has been through <few> drummers.
    - <it> (split up|went quiet) for a while and came back for what was meant to be one night.
    - <it> took its name from (a road sign|a misheard lyric|a racehorse).
    - <it> built its following by playing anywhere that would have it.
    views:
    - I saw <it> in a half-empty hall years ago, and my ears are still ringing.
    - <it> has always been better live than on record, I think.
    news:
    - <name> announces (tour|farewell shows) // <it> will play <few> dates in <month>, starting in <town>.
    columns:
      label: {ref: label, label: Label, asks: "Which label is <it> signed to?", of: "the label that <it> is signed to", which: "signed to <>",
        says: "is signed to <> | records for <>"}
      formed: {year: [1984, 2010], label: Year formed, least: oldest, most: newest, asks: "In what year did <it> form?", says: "(formed|got together) in <> | played its first gig in <>"}
      singer: {text: <person>, label: Singer, asks: "Who is the singer of <it>?", says: "is fronted by <> | <its> singer is <>"}
      genre: {choice: [post-punk, synth-pop, ska, bluegrass, dream pop, garage rock, soul, doom metal], label: Genre, asks: "What genre does <it> play?",
        says: "plays <> | is usually filed under <>"}
  album:
    noun: album
    reviewed: true
    rows: 220
    names: <adjective> <object> Songs | (Songs|Letters|Signals) from <town> | After the <object> | (Goodnight|Hello) <town>
    is: (a studio album|a full-length album)
    notes:
    - <it> was (written on tour|made largely at night|cut almost live, with few overdubs).
    - The sleeve of <it> shows (a flooded car park|somebody's grandmother|an empty swimming pool).
    - <it> was (ignored|panned) on release and is now spoken of with reverence.
    - Early pressings of <it> have a misprinted spine and fetch high prices.
    - One song from <it> had a second life in (a car advert|a television drama).
    - <it> ends with several minutes of (rain|studio chatter|a single held chord).
    - An entire first version of <it> was scrapped.
    - <it> features a guest appearance by <person> on (trumpet|cello|backing vocals).
    views:
    - I wore out my first copy of <it>.
    - The second half of <it> is where the good stuff is hiding.
    - <it> sounds (thin|muddy) on small speakers and glorious on headphones.
    - I disliked <it> for a year, and then one day I didn't.
    - For me <it> will always mean (one particular summer|night buses|a cold rented flat).
    news:
    - <name> gets (vinyl|deluxe) reissue // <it> will be back in shops in <month>, with a disc of demos.
    - <name> to be played in full // <it> will be performed from start to finish at a one-off show in <town>.
    columns:
      band: {ref: band, label: Artist, asks: "Who made <it>?", of: "the band that (made|recorded) <it>", which: "(made|released) by <>",
        says: "is the work of <> | was made by <>"}
      studio: {ref: studio, label: Studio, asks: "Where was <it> recorded?", of: "the studio where <it> was recorded", which: "recorded at <>",
        says: "was recorded at <> | sessions for <it> took place at <>"}
      released: {date: [1985, 2021], after: {band.formed: [1, 24]}, label: Release date, most: most recent, least: earliest, asks: "On what date was <it> released?",
        says: "(was released|came out|reached the shops) on <>"}
      tracks: {number: [7, 16], label: Tracks, asks: "How many tracks are on <it>?", says: "(has|contains) <> tracks | there are <> songs on <it>"}
      minutes: {number: [3.1, 4.8], per: tracks, label: Length (minutes), most: longest, least: shortest, asks: "How many minutes long is <it>?",
        says: "(lasts|plays for) <> minutes"}
      chart: {number: [2, 75], label: Chart peak, asks: "What was the highest chart position of <it>?", says: "peaked at number <> | got as far as number <> in the charts"}
background:
- - What does a mastering engineer do?
  - Mastering is the last chance to change a record and the first time it is heard by someone who was not there. The work is mostly small adjustments of tone and level between songs.
  - Engineer <person> says the best result is one that the band cannot quite put a finger on.
- - Small venues are closing, and it matters
  - The back room in <town> where half the local bands began is to become flats. It held ninety people and never made money.
  - Without such places there is nowhere to be bad for a year, which is how most groups get good.
- - Caring for second-hand vinyl
  - Most crackle is dirt and not damage. Distilled water, a soft brush and patience will rescue the majority of charity-shop finds.
  - Store records upright and away from radiators, and replace paper sleeves that have begun to shed.
