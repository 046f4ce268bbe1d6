# The wording that all themes share. Beside the lexicon's slots, a style can use:
#   <name> <full> <is> <noun> <nouns>   the row: bare, as in a sentence, and what it is
#   <fact> <facts> <rest> <fields> <faq>   one, half or all of its untold columns as prose; as a list; as questions
#   <subject> <subjects> <question> <rumour>   what those columns are, a question on the first, and a wrong answer to it
#   <note> <view> <headline> <lead> <teaser>   the theme's remarks and news; the page's first remark again
#   <site> <title> <topic> <year> <id> <author> <place> <asker>   the same all over a page
#   <user> <number>   new each time
# A line of `fields` has:
#   <label> <key>   a column's heading, as written and as a program would name it
#   <measure> <unit>   the heading without its unit; the unit after a space, or nothing
#   <value> <raw>   its value, as written for people and as stored
# A capital letter, as in <Nouns>, capitalizes the value. A page about one row has <name> in its title, and no title or
# snippet holds a fact.

questions:
  lookup:
  - <question>
  - <question>
  - <question>
  - (Could|Can) you (look something up|check something|find something out) for me? <question>
  - (I'm checking a fact for an article|This came up in a quiz|I need this for a report|Settle an argument for me). <question>
  - <question> (Just the answer, please|A short answer will do|Please check rather than guess).
  listing:
  - "(List|Find|Look up) every <noun> <which>.<limit> (Answer with|Give me|Return) a table with these columns: <columns>."
  - "I'm (putting together|compiling|updating) a (spreadsheet|reference sheet|comparison) of all the <nouns> <which>.<limit> (Please make|Could you send) a Markdown table (with|that has) the following columns: <columns>."
  - "(Make|Build|Draw up) a table of the <nouns> <which>, one row each.<limit> (Use these headings|The columns should be|Columns): <columns>."
  - "I need (a complete list|the full set) of <nouns> <which>.<limit> (Put them in a table headed|Set them out in a table with the columns): <columns>."
  limit:
  - (Include|Keep) only those where "<label>" is <>.
  - I only want the ones where "<label>" is <>.
  first: [(Start with|Start from|Identify|Work out|Consider) <>., "First, (find|identify|track down) <>."]
  further: [(Then|Now) (find|identify|look up) <>., "(Next|From there), (find|go to) <>."]

stock:
  thing:
    notes:
    - <it> is the subject of (a chapter|a long appendix) in a book by <person>.
    - <it> was once (an answer on a television quiz|a clue in a national crossword).
    - A small exhibition about <it> was held at the library in <town>.
    - Accounts of <it> in (older guidebooks|the popular press) should be treated with caution.
    - <it> has featured in (a radio documentary|a series of newspaper articles).
    - <person> (gave a talk|wrote a pamphlet|made a short film) about <it> for the (history society|literary institute|summer festival) in <town>.
    - A (file|scrapbook|bundle of letters) on <it> is (kept|on loan|awaiting sorting) at the (library|record office|museum) in <town>.
    - <it> (gets a paragraph|gets only a footnote|has a page to itself) in <person>'s (survey|memoirs|handbook).
    - The <town> (Courier|Chronicle|Advertiser) (ran a feature|printed several letters|corrected a story) about <it> last <month>.
    views:
    - I first came across <it> (by accident|through a friend|in an old magazine) and have been (curious|a little obsessed) ever since.
    - (My father|My aunt|A former colleague|Our neighbour) (will|can) talk about <it> for hours (if you let them|given the chance).
    - Most of what has been written about <it> (online|elsewhere) is copied from the same (leaflet|two paragraphs|press release).
    - I have a (whole folder|shoebox) of cuttings about <it>, much to my family's despair.
    - (Ten years ago|Not long ago) I had never heard of <it>, and now I seem to run into it everywhere.
    - I used to confuse <it> with something else entirely, which led to one very odd conversation.
    - People either know all about <it> or nothing at all; I have yet to meet anyone in between.
    - It was <person> who first told me about <it>, (over lunch|on a train|at a wedding|in a queue) in <town>.
    - (My sister|A neighbour|An old tutor|My brother-in-law) and I have (argued|swapped notes|been writing to each other) about <it> since last <month>.
    - I spent a (wet|long|wasted|happy) <weekday> (afternoon|evening|morning) reading up on <it> in the library at <town>.
    - For my money, <person> has written the (fairest|liveliest|only sensible|most careful) account of <it>.
    - I keep (changing|revising) my opinion of <it>, which is probably a good sign.
  organisation:
    notes:
    - <its> older records are (held|kept|on deposit) at the (county record office|university library|town museum) in <town>.
    - <it> (publishes|puts out) a (quarterly|twice-yearly|short annual) (newsletter|bulletin|review).
    - <it> takes on (a handful of|<few>) (apprentices|trainees|placement students) (each year|most years).
    - A history of <it> by <person> (is now out of print|appeared to mark an anniversary|was printed privately).
    - <it> (dropped|redrew|brought back) its (old|original) (emblem|logo) after (a long debate|a public vote|some hesitation).
    views:
    - I (wrote to|emailed|rang) <it> with a question and (had a proper answer within a day|was passed between three people|heard nothing for a month).
    - (A cousin of mine|An old schoolfriend|My neighbour) spent (a summer|<few> years) with <it> and (still speaks well of the place|has plenty of stories).
    - <its> website (badly needs updating|is no help at all|is better than it used to be).
    news:
    - <name> (names|appoints) new (finance|communications|operations) (chief|director) // <it> has appointed <person> to its senior team, ending a search that began in <month>.
    - <name> opens its archive to (the public|researchers) // <it> is to put thousands of (photographs|letters and ledgers|documents) online after a (two|three)-year cataloguing project.
    - (Staff|Unions) and <name> (agree|settle on) pay deal // <it> reached a (two|three)-year agreement with staff on <weekday> after (weeks|months) of talks.
  person:
    notes:
    - <it> (rarely gives interviews|is a frequent guest on radio|has a reputation for answering every letter).
    - <it> (grew up|was raised) in a family of (teachers|shopkeepers|farmers|railway workers|musicians) and is the (youngest|eldest) of (three|four|five).
    - <it> has (often |)credited a schoolteacher, <person>, with (the first push|sparking an early interest).
    - Away from work, <it> (keeps bees|sings in a choir|restores old bicycles|walks long distances|collects maps|grows dahlias).
    - Colleagues describe <it> as (exacting but generous|quiet and stubborn|impatient with committees|unfailingly punctual).
    - <it> (has taught|occasionally teaches) at a summer school in <town>.
    views:
    - I (once |)heard <it> speak at (a library|a festival|a prize-giving) in <town>, and the questions ran (well over time|for an hour).
    - I have followed <its> career for years and still (can't predict the next move|find things I had missed).
    - To my mind <it> (has never had enough credit|is slightly overrated|gets better with age).
    - A friend who has worked with <it> (says the stories are all true|has nothing but praise).
    news:
    - <name> (to receive|awarded) honorary degree // <it> (is among|will be one of) <few> people honoured at a graduation ceremony in <month>.
    - <name> to (give|deliver) (annual|memorial) lecture // <it> will speak in <town> next <month>, organisers (confirmed|announced) on <weekday>.
    - <name> (signs deal for|is writing) a memoir // <it> is working on a book about the early years, to be published next <month>.

single:
  encyclopedia:
    openers: According to the standard reference works, | Records show that | By the official account,
    site: <region>pedia | Encyclopedia of <region> | <stem> Wiki | The <word> Companion
    path: wiki/<name> | entry/<name> | articles/<id>/<name>
    title: <name> - <site> | <name> | <name> (<noun>)
    snippet: <full> is <is>. <teaser> | <full> is <is>. This (article|entry) (covers|gives|includes) the <subjects>. | From <site>. <Full> is <is> ...
    body:
    - ["<full> is <is>. <fact>", "<full> is <is>. <facts>", "<full> is <is>. <note>"]
    - ["## (Overview|Background|Details)\n\n<note> <rest>", "<rest> <note>", "<note> <rest> <note>"]
    - ["", "<note>"]
    - - ""
      - "## (References|Sources|Further reading)\n\n1. <person>, *(A Short History of|Notes on|A Reader's Guide to) <Topic> in <region>*.\n2. *The <town> (Courier|Chronicle|Advertiser)*, (archive edition|weekend supplement)."
      - "*This (article|entry) is a stub. You can help <site> by expanding it.*"
      - "Categories: <Nouns> | <region>"
  register:
    site: <region> <Topic> Register | <region> Public Records | <region> Open Data | <stem> Database
    path: record/<id> | register/<nouns>/<id> | <nouns>/<name>
    title: "<name>: (register entry|record details|summary record) | Record <id> - <name> | <name> - <site>"
    snippet: (Official|Public|Current) record for <full>, (showing|with fields for|including) the <subjects>. | Reference <id>. View the (registered|recorded) particulars of <full>.
    fields: ["- <label>: <value>", "<label>: <value>"]
    body:
    - ["Home > <Nouns> > <name>", "Reference: <id>", "Record <id>, (verified|amended|last reviewed) in <year>"]
    - ["## (Particulars|Summary|Recorded details)\n\n<fields>", "<fields>"]
    - ["", "(Remarks|Notes|Additional information): <full> is <is>. <note>"]
    - - (Other particulars|Further fields) are (held on paper|not shown in the public view) and (may be requested in writing|can be inspected by appointment).
      - To report an error, (write to the registrar|contact the records team) and quote the reference number.
      - This (extract|summary) is (provided for information only|not a certified copy).
  fact_sheet:
    site: <stem> Reference | <region> Fact Files | <Topic> at a Glance
    path: sheets/<name> | <nouns>/<name>/details | s/<id>
    title: <name> | <name> (fact sheet|details|key figures) | <name> - <site>
    snippet: <Is>. | <Full> is <is>. <teaser> | (Key facts|Main details|A one-page summary) for <full>.
    fields: ["<measure>: <value><unit>", "**<measure>:** <value><unit>", "* <measure>: <value><unit>"]
    body:
    - ["<Noun>: <name>\n<fields>", "<fields>\nSheet number: <id>\nChecked by: <author>", "<fields>"]
    - ["", "<note>", "<full> is <is>."]
  infobox:
    site: <stem> Wiki | <region> Almanac | The <word> Handbook
    path: w/<name> | <nouns>/<name> | handbook/<id>
    title: <name> | <name> (in brief|at a glance) | <name> - <site>
    snippet: <Full> is <is>. | <Is>. Includes a table with the <subjects>.
    fields: ["| <label> | <value> |", "| <measure> | <value><unit> |"]
    body:
    - ["<full> is <is>.", ""]
    - ["| (Property|Item|Attribute) | (Value|Detail) |\n| --- | --- |\n<fields>", "| <Noun> | <name> |\n| --- | --- |\n<fields>"]
    - ["", "<note>", "Last edited by <user> in <year>."]
  api:
    site: <region> Data API | <stem> Open API
    path: v1/<nouns>/<id> | api/<nouns>/<name>
    title: <name> (as JSON|in JSON) | <Noun> <name> - <site>
    snippet: (Machine-readable|Raw) record of <full>, <is>. | Example response for <full>.
    fields: ["\t\"<key>\": \"<raw>\","]
    body:
    - ["```json\n{\n\t\"record\": <id>,\n<fields>\n\t\"revised\": <year>\n}\n```"]
    - ["", "Requests are limited to sixty a minute. Further fields need a key."]
  data_file:
    site: <stem> Archive | <word> Data Share
    path: files/<nouns>/<name> | raw/<id>
    title: <name> (metadata|data file) | <name> - <site>
    snippet: (Plain-text record|Settings and notes) for <full>. | <Is>. Uploaded by <asker>.
    fields: ["<key> = <raw>", "<key>: <raw>"]
    body:
    - ["```\n# <name>\n<fields>\n```", "```\n[<name>]\n<fields>\n```"]
    - ["", "Uploaded by <asker> in <year>.", "<note>"]
  news:
    needs: [news]
    openers: According to public records, | A spokesperson confirmed that | As regular readers will know,
    site: The <town> (Courier|Chronicle|Observer|Post|Herald) | <region> (Today|Times) | <stem> News
    path: news/<year>/<headline> | story/<id> | <year>/<headline>
    title: <headline> | <headline> - <site>
    snippet: <lead> | <lead> (Read the full story|Our correspondent reports) ...
    body:
    - ["By <author>", "<author>, (staff reporter|regional correspondent)", "By <author> in <place>"]
    - ["<lead>"]
    - - '"(It has certainly got people talking|My phone has not stopped all morning|I only heard about it yesterday|We will all be watching what happens next)," said <person>, who (writes about <topic>|edits a newsletter on <topic>|has followed the story closely).'
      - The news (was much discussed|prompted a flurry of comments|was widely shared) (online|among enthusiasts|locally).
      - The story was first reported by (local radio|the <town> Advertiser|a reader of this site).
      - ""
    - ["<facts> <note>", "<note> <facts>", "<facts>"]
    - ["<rest>"]
    - ["", "(Further|More) details are expected (shortly|in the coming weeks|later in the year).", "*Have a story for us? Contact the newsdesk.*"]
  blog:
    openers: It turns out that | I was surprised to learn that | For what it's worth, | My notes say that | As you may know,
    needs: [views]
    site: <given>'s Notebook | The <adjective> <object> | <stem> Diaries | Mostly <Topic>
    path: <year>/<title> | posts/<title> | p/<id>
    title: (Some notes|A few words|Second thoughts) on <name> | <name>, (revisited|at last|for the curious) | (What I found out about|Down the rabbit hole with|In defence of) <name>
    snippet: <teaser> (I did some digging|So I looked into it) ... | (A post|Notes) by <author> on <full>, (with a bit about|touching on) the <subjects>.
    body:
    - - (I promised|Several of you asked for) a post on <full>, (so here it is|and a wet weekend has finally given me the time). <view>
      - (Sorry for the silence|It has been quiet here lately); (work|a house move|a bad back) got in the way. Today's subject is <full>. <view>
      - For (anyone|readers) new to <topic>, <full> is <is>. <view>
      - I have been meaning to write about <full> (for ages|since last winter|ever since I started this blog). <view>
    - - (First, the dry stuff|The basics first|A little background). <facts> <note>
      - I (spent an evening with|went back through) (my notes|a box of cuttings|the library's reference shelf) to get the details straight. <facts>
      - <note> <facts>
    - ["<rest> <view>", "<view> <rest>", "<rest> <note>"]
    - - (Corrections are welcome|Tell me what I got wrong) in the comments(, as always|).
      - (More next week|That's all for now). Thanks for reading.
      - Posted by <author> in <Topic>
      - ""
  forum:
    openers: FWIW, | My copy says | Going by the official site,
    needs: [views]
    site: <stem> Forums | <Topic> Talk | <region> <Topic> Board | Ask <region>
    path: t/<title>/<id> | threads/<id> | viewtopic/<id>
    title: (Question about|Quick one about|Anyone know much about) <name> | <name> - <subject>? | (Help needed|Settle a bet) re <name>
    snippet: (Been searching for a while and|Tried the usual places but) can't find a straight answer. <question> ... | A member, <asker>, asks about <full>. (Several replies|Marked as solved|Answered).
    body:
    - - "**<asker>** wrote:\n(Long-time lurker, first post|Apologies if this has been asked before|Hoping someone here knows). <question> (Thanks in advance|I keep finding different answers|It's for a talk I'm giving)."
      - "**<asker>** wrote:\n<question> (My books are all in storage|Search is getting me nowhere|Arguing about it with my brother)."
    - - "**<user>** wrote:\n(<Rumour>, I think|From memory, <rumour>|I want to say <rumour>), but don't quote me.\n\n**<user>** wrote:\n(No, you're mixing it up with another one|That's a common mistake|Afraid not). I (have the record in front of me|just checked|looked it up last month). <fact>"
      - "**<user>** wrote:\n(I had to look this up once|Easy one|This comes up every few months). <fact>"
      - "**<user>** wrote:\n(Following, I'd like to know too|No idea, sorry, but bumping this).\n\n**<user>** wrote:\n<fact> (That's from the printed handbook|I'm sure of that|Source is the official listing)."
    - ["**<user>** wrote:\n(Can confirm|That matches what I have|Yes, that's right). <rest> <view>", "**<user>** wrote:\n<view> <rest>"]
    - ["**<asker>** wrote:\n(Brilliant, thanks all|Exactly what I needed, cheers|This place never fails).", "*(Thread locked by a moderator|This topic has been marked as solved).*", ""]
  review:
    needs: [views, reviewed]
    openers: For the record, | On paper, | In case you are wondering, | Bear in mind that
    site: <stem> Reviews | The <region> Critic | Honest <Topic> | <word> Ratings
    path: reviews/<name> | review/<id>/<name>
    title: "Review: <name> | <name> (review|reviewed) - <site> | <name>: (our verdict|a closer look|is the reputation deserved?)"
    snippet: <teaser> Read the full review ... | <author> (takes a close look at|weighs up) <full>, <is>.
    body:
    - ["Reviewed by <author>", "<author> | (Verified contributor|Staff writer|Guest reviewer)"]
    - ["<full> is <is>, and (opinion is divided|I came with no expectations|readers keep asking what I make of it). <view>", "I have had (a while|plenty of time) to make up my mind about <full>. <view>"]
    - ["<facts> <note>", "<note> <facts>"]
    - ["<view> <rest>", "<rest> <view>"]
    - ["**Verdict:** (Better than I expected|Flawed, but hard to dislike|Solid rather than thrilling|One for the enthusiast).", "(Three|Three and a half|Four) stars out of five.", ""]
  faq:
    site: <region> Answers | <stem> Help Centre | <Topic> Explained | Know <region>
    path: faq/<name> | questions/<name> | help/<id>
    title: "<name>: (frequently asked questions|your questions answered|what to know) | <name> FAQ | Common questions about <name>"
    snippet: <question> We answer this and other common questions ... | Quick answers about <full>, (including|such as) the <subjects>.
    body:
    - ["<full> is <is>. These are the questions (we are asked most often|readers send us most).", "We get a lot of (mail|questions) about <full>. <note>"]
    - ["<faq>"]
    - ["", "**(Anything else worth knowing|What else should I know)?**\n<note> <note>"]
    - ["Was this page helpful? Yes / No", "Still stuck? (Send us your question|Use the contact form) and we will (add it here|reply when we can).", ""]
  newsletter:
    openers: We learned that | Members may not know that | Few of us had realised that | It was news to many that
    site: <stem> Society | Friends of <region> <Topic> | <town> Study Circle
    path: newsletter/<year>/<name> | bulletin/<id>
    title: "(Spotlight|Members' evening|From the newsletter): <name> | (Spring|Autumn|Winter) bulletin - <name>"
    snippet: (Report of|Notes from) a talk by <author> on <full>. <teaser> | In this issue we turn to <full>, with (notes on|a word about) the <subjects>.
    body:
    - - (Despite the weather, a|A) (good|respectable|record) crowd came to the (hall|library|reading room) in <place> to hear <author> on <full>.
      - This issue's (spotlight|short profile) is on <full>, (at the suggestion of|with thanks to) <author>.
    - ["<note> <facts>", "<facts> <note>"]
    - ["<rest> <note>", "<rest>"]
    - ["(Subscriptions are now due|Volunteers are still needed for the teas). Our next meeting is in <month>.", "The (chair|secretary) thanked everyone who (lent photographs|sent in material).", ""]
  transcript:
    openers: You have to remember that | Of course, | People forget that | I always tell people that
    needs: [views]
    site: The <stem> Podcast | Radio <town> | <Topic> Hour
    path: episodes/<name> | transcripts/<id>
    title: "(Transcript|Episode notes|Listen again): <name> | The story of <name> - <site>"
    snippet: This week <author> joins us to talk about <full>. (Full transcript below|Listen or read along). | Our guest on <full> - <teaser>
    body:
    - ["*(Lightly edited for clarity|This transcript may contain small errors).*", ""]
    - ["HOST: (Welcome back|Good evening). (My guest is|With me is) <author>, and we're talking about <full>. (Where do we start|What drew you in)?"]
    - ["GUEST: (Thanks for having me|Glad to be here). <view>"]
    - ["HOST: (Give us the basics|For listeners who know nothing at all, fill us in|Set the scene for us|Start us off with the facts|Take us through it)."]
    - ["GUEST: (Sure|Happily|Right). <facts> <note>"]
    - ["HOST: (Is there more to it|Anything else we should know|What have we left out|And beyond that|What else stands out|Is that the whole story)?\n\nGUEST: (Let me think|Well|Good question|Let me see). <rest> <view>"]
    - ["HOST: (We'll have to leave it there|That's all we have time for). (Thank you|Thanks for coming in).", ""]

several:
  roundup:
    site: <stem> Magazine | <region> Weekend | The <Topic> List
    path: features/<title>-<id> | lists/<id>
    title: <Count> <nouns> (worth knowing about|that deserve more attention|our readers keep asking about|you may have missed) | (Editor's picks|Reader favourites) - <count> <nouns>
    snippet: (We look at|Our pick includes|Featuring) <names>. | <author> (chooses|makes the case for) <names> ...
    body:
    - - (Any list like this is bound to annoy somebody|We argued about this list for a week|This is a personal selection). Here are <count> <nouns>, in no particular order.
      - We asked readers (to nominate|to write in with) their favourite <nouns> in <region>. These came up again and again.
    - ["<entries>"]
    - ["(Did we miss one|Disagree)? (Let us know|Write to the editor).", ""]
    each: ["<rest> <note>", "<note> <rest>", "<full> is <is>. <rest>", "<note> <rest> <note>"]
  bulletin:
    site: <region> Statistical Office | <region> Gazette | <stem> Data
    path: bulletins/<year>/<id> | tables/<id>
    title: "<Nouns>: (recently verified|amended|newly checked) entries, (notice|bulletin) <id> | (Data extract|Comparison table) <id> - selected <nouns>"
    snippet: (Table of|Verified) particulars for <names>. | This (notice|extract) concerns <names>.
    body:
    - - The following entries were (checked against original documents|reviewed) during <year>. (This is not a complete list|Entries not shown are unaffected).
      - A (sample|selection) of <nouns>, (prepared in answer to a public enquiry|drawn for the yearly audit).
    - ["<entries>"]
    - ["Source: <site>. (Figures may be reused with attribution|Queries should quote the number above).", ""]

directory:
  site: <stem> Index | <region> <Topic> Directory | <word> Listings
  path: <children>/<name> | browse/<name>/<children> | list/<id>
  title: <Children> <which> | List of <children> <which> | <Children> <which> - <site>
  snippet: (A complete|An alphabetical|A full) list of the <children> <which>. | (Browse|See) every <child> <which>, from A to Z.
  body:
  - ["This page lists every <child> <which>.", "<full> is <is>. <note>", "(The list below|What follows) is (complete as of <year>|checked by our editors every year)."]
  - ["<members>"]
  - ["(Search by name for the details of each|Details are on the individual pages).", "(Spotted a mistake|Something out of date)? Tell the editors.", ""]

near_miss:
  unanswered:
    site: <stem> Chat | <region> Questions
    path: t/<title>/<id> | q/<id>
    title: <name> - <subject>? | (Looking for|Trying to find) information on <name>
    snippet: <question> (Any pointers appreciated|I've drawn a blank so far) ...
    body:
    - ["**<asker>** wrote:\n<question> (Any pointers appreciated|I've drawn a blank so far)."]
    - ["**<user>** wrote:\n(Have you tried the library in <town>?|There was a thread on this, but I think it went in the server move.|I used to know this. It'll come to me.)"]
    - ["**<asker>** wrote:\n(Bump. Anyone?|Never mind, found it.|No luck there, but thanks anyway.)", "*No further replies.*"]
  pictures:
    site: <word> Images | <region> Picture Library
    path: search/<name> | collections/<id>
    title: <name> (photos and images|stock pictures) | Photographs of <name> - <site>
    snippet: (Browse|Find) (editorial|archive) pictures of <full>. Licences available for print and web.
    body:
    - ["Showing results for <name>. Sort by: Best match | Newest"]
    - ["- Image <number>: (colour|black and white), undated. Credit: <person>\n- Image <number>: (press print|scanned slide), slightly (faded|creased). Credit: unknown"]
    - ["Captions are supplied by contributors and have not been checked. (Sign in|Create an account) to download a preview."]
  catalogue:
    site: <town> Record Office | <region> Library Catalogue
    path: catalogue/<id> | item/<id>
    title: (Papers|Press cuttings|Correspondence) relating to <name>
    snippet: Catalogue entry. Archive material on <full>, with notes on the <subject>.
    body:
    - ["Shelf mark: MS <id>\nExtent: one (box|folder)\nDeposited by: <person>"]
    - ["Cuttings, letters and (typed|handwritten) notes on <full>, (some of them concerning|including a query about) the <subject>. Not yet (digitised|sorted)."]
    - ["Items must be ordered two working days ahead and read in the search room."]
  placeholder:
    site: <word> Facts | All About <Topic>
    path: <name> | facts/<name>
    title: <name> - <subject>, (facts and figures|history and more) | Everything about <name>
    snippet: Looking for details of <full>? Find the <subject>, (latest news|pictures) and more on <site>.
    body:
    - ["Many people search for <full> every day. <question> You have come to the right place."]
    - ["We are still (collecting|verifying) the information for this page. (Check back soon|Subscribe to hear when it is ready)."]

namesake:
  lodging:
    site: Stay <region> | <word> Bookings
    path: stay/<title>
    title: <stem> (Lodge|Guest House|Cottage), <place>
    snippet: (Family-run|Quiet|Dog-friendly) accommodation (a short walk from|on the edge of) <place>. Check dates and prices.
    body:
    - ["We have <few> (comfortable|simply furnished) rooms and a garden that catches the evening sun. Breakfast is cooked to order, and there is (a drying room for walkers|parking behind the house)."]
    - ["Guests often ask about our name. (It came with the house|The previous owners chose it), and (as far as we know there is no famous connection|we never had the heart to change it)."]
  band:
    site: <word> Gig Guide | <town> Live
    path: artists/<title>
    title: The <stem> (Trio|Ramblers|Sessions) - (tickets|tour dates)
    snippet: The (folk|swing|covers) act (returns to|plays) <place> in <month>. Tickets on sale now.
    body:
    - ["Led by <author> on (fiddle|piano|guitar), the group has been filling small rooms around <place> for years. Expect two sets and (a good deal of talking|an encore whether you ask or not)."]
    - ["Doors open at (seven|half past seven). (Unreserved seating|Cash bar only)."]
  surname:
    site: <word> Ancestry | <region> Family History
    path: names/<stem>
    title: "<stem>: (meaning and origin of the name|name history)"
    snippet: Where does the name <stem> come from? Spellings, distribution and early records.
    body:
    - ["The name <stem> (turns up|is found) in (parish books|tax rolls) from around <place>, in several spellings. Its origin is (uncertain|disputed), though <author> has suggested that it first described (a boundary|a farm|a trade)."]
    - ["(Start a free family tree|Search our indexes) to see whether you are related."]

background:
  travel:
    site: Visit <region> | <word> Travel
    path: places/<stem>
    title: (A weekend in|Things to do in|A first visit to) <stem>
    snippet: Where to eat, what to see and how to get around in <stem>.
    body:
    - ["<stem> is (easy to cover on foot|best seen slowly|quieter than its neighbours). Start at the (covered market|old bridge|station square) and (follow the river|work your way uphill)."]
    - ["The town museum has (a room|a small display) on <topic>, (run by volunteers|open on <weekday> afternoons). For lunch, try the <adjective> <object>, where the (soup|fish|pastry) is worth the queue."]
    - ["Most shops close early on <weekday>. (Buses are scarce after dark|Bring a coat in any season)."]
  council:
    site: <region> Local Notices | <region> Councils Online
    path: notices/<id>
    title: "<stem> council: (minutes|summary) of the <month> meeting"
    snippet: Road repairs, library hours and a request for an exhibition on <topic>.
    body:
    - ["Councillor <author> took the chair. The minutes of the last meeting were (agreed|approved with one correction)."]
    - ["Members heard that (resurfacing|drainage work) on the <town> road is (behind schedule|nearly finished). A request to hold an exhibition on <topic> in the library was (approved|deferred until costs are known)."]
  course:
    site: <region> Adult Learning | <word> College
    path: courses/<id>
    title: (An introduction to|Discovering|Researching) <topic> - evening class in <stem>
    snippet: A friendly course on <topic> in <region>. No previous knowledge needed.
    body:
    - ["This class meets on <weekday> evenings from <month>, with tutor <author>. We will look at how the subject has changed, where the records are kept, and how to tell a good source from a bad one."]
    - ["(Places are limited|Concessions are available). (Bring a notebook|The last session is a group outing)."]

article:
  site: <stem> Magazine | The <region> Review | <Topic> Explained
  path: guides/<headline> | articles/<headline>
  title: <headline> | <headline> - <site>
  snippet: <lead> ...
  body:
  - ["By <author>", ""]
  - ["<text>"]
