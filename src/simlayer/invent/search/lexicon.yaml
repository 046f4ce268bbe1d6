# Parts of made-up names. A world takes its towns and most of its people from one of the groups after `common`.
common:
  region_starts: Ard Bel Cal Dor Esk Fal Gal Hal Ist Kes Lor Mar Nor Orl Pel Ross Sel Tar Val Ver Wes Yar
  region_ends: avia enia mark oria land essa ovia ania ethia amor
  word_starts: Al Ar Bel Bri Cal Cor Del El Fen Hal Il Jun Kel Lum Mer Nov Or Pel Quil Ros Sol Tal Um Vel Ver Wyn Zel Ast Cen Dar
  word_ends: ara eon ix ova ina ane ora is ent aris ica on ule essa ium aro etta ian yra anto
  adjective: Amber Ashen Bitter Blue Borrowed Bright Broken Burning Cold Copper Crimson Crooked Distant Drowned Early Empty
    Fallen Far Forgotten Gentle Gilded Glass Golden Green Grey Hidden Hollow Idle Iron Last Little Lonely Long Lost Midnight
    Narrow Northern Painted Pale Paper Patient Quiet Red Restless Scarlet Secret Silent Silver Sleeping Slow Southern Stolen
    Summer Velvet Wandering White Wild Winter
  object: Anchor Arrow Bell Bridge Candle Compass Crow Crown Current Dawn Door Echo Ember Falcon Feather Field Flame Fox Garden
    Gate Harbour Hare Harvest Heron Hill Horizon Hour Island Key Kite Ladder Lantern Lark Letter Meadow Mirror Moon Moth Orchard
    Otter Promise Rain Raven River Road Rose Sail Shadow Shore Signal Sparrow Star Stone Storm Swan Thistle Thread Tide Tower
    Valley Willow Window Wolf Wren
  weekday: Monday Tuesday Wednesday Thursday Friday
  few: two three four five six several
  handle: old quiet rusty grumpy night lazy curious retired wandering little north just
english:
  town_starts: Alder Ash Bram Brack Cald Cran Dun Elm Fair Fen Gars Had Harl Hol Kel Lang Lyd Marl Nether Orms Pen Quen Rad Sal Skel
    Stan Thorn Ul Wex Whit Wyn Yar
  town_ends: bourne bridge brook by combe cote dale field ford ham haven hurst leigh mere minster stead stow thorpe ton wick
  surname_starts: Ack Bald Bex Brad Carr Chad Dray Eld Farn Gold Hal Harg Kim Lock Mar Nor Pem Rush Sed Tal Thack Wad Wen Wool
  surname_ends: aby ard bury cott croft den er ett ing ley low man more ridge sey well win worth
  women: Abigail Alice Beatrice Bridget Caroline Claire Eleanor Fiona Frances Gemma Harriet Helen Imogen Joanna Judith Louise Miriam
    Naomi Rachel Ruth
  men: Adrian Alistair Callum Colin Daniel Desmond Edmund Gareth Graham Hugh Ian Julian Lewis Martin Neil Oliver Owen Philip Simon Toby
nordic:
  town_starts: Alm Ask Berg Birk Brann Dal Eik Elv Fager Fjell Gran Grim Hammar Hauk Hel Kval Lang Lind Lyng Mork Nord Orm Ravn Ros
    Sand Skar Sol Stav Tor Ulv Vang Vester
  town_ends: aker berg borg by dal fjord fors hamn heim holm lund mo nes rud stad strand sund tuna vik voll
  surname_starts: Ahl Bjork Blom Ceder Ek Eng Falk Gyllen Hag Hed Kron Lager Lov Malm Ny Palm Ring Sjo Skog Sten Sund Tall Wall Wik
  surname_ends: back blad crantz dahl feldt gard gren haug kvist land lid lof man mark rud stam strom vall
  women: Annika Astrid Birgit Dagny Ebba Elin Freja Gudrun Hedda Ingrid Kaisa Karin Liv Maja Ragna Signe Sigrid Solveig Tove Ylva
  men: Aksel Anders Arvid Einar Erik Espen Gunnar Henrik Ivar Jens Lars Leif Magnus Nils Oskar Rune Sindre Stellan Torben Viggo
iberian:
  town_starts: Agua Alba Alta Arro Bella Bra Cala Campo Casa Cor Fonte Fra Lago Luna Mar Mira Monte Nava Oli Pena Pie Porto Ribe Roca
    Sala Santa Serra Torre Val Vega Villa Zara
  town_ends: blanca brava clara della dena dora flor lena linda longa luz mar mayor mora nova real rosa seca verde viera
  surname_starts: Alc Arr Bal Barr Cald Carr Cord Esc Ferr Gal Ib Lar Mald Mont Nav Ol Pal Quint Sald Seg Tav Urr Vald Zam
  surname_ends: ada ales anda anes ano arez edo eira ejo ella ena ero eta illa inho ondo osa uela
  women: Adela Amparo Beatriz Carmen Catalina Celia Elena Graciela Ines Irene Leonor Lucia Marisol Marta Noemi Paloma Pilar Rocio Teresa Ximena
  men: Alvaro Andres Bruno Diego Duarte Emilio Esteban Felipe Gonzalo Hector Ignacio Javier Joaquin Mateo Nuno Rafael Ramiro Sergio Tiago Vicente
slavic:
  town_starts: Bel Bor Brez Cern Dobr Drav Dub Gor Grab Jabl Jas Jez Kam Kras Lip Lub Mal Mir Mod Nov Olsh Pol Rad Rud Slav Sok Star Tren
    Vel Vran Zab Zlat
  town_ends: ana ava enec enka esh evo ica ice in ina isko ishte nik nitsa ograd opol ov ovac ovka ovo
  surname_starts: Bar Bel Bran Dan Drag Gal Hor Jan Kal Kor Kov Les Mar Mat Nem Pav Rad Rus Sob Stan Tom Vas Vol Zel
  surname_ends: ach ak an anek ar ash ec ek enko esh ic icek ik in ko nik osh uk
  women: Alena Anka Bozena Danica Dorota Hana Irena Ivana Jelena Katya Lenka Ludmila Milena Mirka Nadia Olga Petra Tatiana Vesna Zora
  men: Andrej Bogdan Boris Dalibor Dusan Goran Igor Jakub Karel Luka Marek Milos Mirko Ondrej Pavel Radek Stepan Tomas Vaclav Zoran
japanese:
  town_starts: Aka Ao Asa Fuji Furu Hama Haru Hira Ishi Iwa Kami Kane Kiri Kita Kuro Matsu Mina Mizu Naga Naka Nishi Oki Saka Shio Shira
    Sugi Taka Tama Toyo Ume Yama Yoshi
  town_ends: bashi daira gata gawa hama hara kura machi mine mori nuki numa saki sato sawa shima tani tsu ura zono
  surname_starts: Aki Ama Ara Fuku Hase Hoshi Ike Ina Kata Kino Kuri Miya Mori Mura Nomi Oga Saku Shino Tachi Take Tsuki Uchi Waka Yana
  surname_ends: bara be da gami guchi hashi kawa ki kubo matsu moto mura naga no oka saka shita zaki
  women: Akemi Asuka Ayaka Chiyo Emi Haruka Hitomi Kaori Keiko Mariko Mayu Midori Nanami Noriko Reiko Sachiko Sayuri Tomoko Yoko Yumi
  men: Daichi Daisuke Goro Haruto Hideo Hiroshi Isamu Jiro Kazuo Kenji Koji Masaru Noboru Osamu Ryota Satoshi Shinji Takumi Tetsuya Yuto
romance:
  town_starts: Aigue Auber Beau Belle Bois Bour Cham Char Clair Cour Ferre Font Grand Haute Lan Long Mar Mire Mont Neu Pierre Pont Riche
    Roche Roque Sau Sence Tour Val Vau Ver Ville
  town_ends: bonne bourg brune champ court fleur fort gny lac lieu mont nay rac ray rive sac selle tal vaux ville
  surname_starts: Aub Bauch Berth Bouv Carr Chab Dum Fauv Garn Guill Jol Lamb Lav March Mor Pell Perr Rab Rouss Sauv Tess Thib Vall Vign
  surname_ends: ac and ard at aud ault eau el enet erin eron et ier in ois on ot oux
  women: Agathe Amelie Brigitte Cecile Colette Delphine Eloise Fabienne Gaelle Isabelle Josette Laure Manon Margaux Mathilde Nadine Odile
    Sabine Solene Sylvie
  men: Alain Antoine Armand Bastien Benoit Didier Etienne Fabrice Gaspard Gilles Herve Laurent Loic Marcel Mathieu Olivier Pascal Remi Thierry Yves
