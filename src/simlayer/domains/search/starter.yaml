# A small fictional web. Its pages are the lines of pages.jsonl; add your own, or start from a folder of documents with
# `simlayer new search --dir FOLDER`. `simlayer invent search` makes larger worlds.
format: 1
domain: search
description: A fictional web about the lighthouses of the Skarn Isles.

settings:
  results: 10
  # write_pages: true  # a model then writes the pages that the corpus lacks, which may give away a task's answer

# The profiles broken_web and unreliable_web are built in. For trouble on every run:
# faults:
# - {kind: dead_link, rate: 0.1}

tasks:
- id: one-fact
  prompt: How many metres tall is Gannet Head Light in the Skarn Isles?
  checks:
  - answer_is: 41
- id: two-hops
  prompt: In which town was the engineer of Tollan Reef Light born?
  checks:
  - answer_is: Orrowick
- id: table
  prompt: >-
    List every working lighthouse of the Skarn Isles in a table with the columns Lighthouse, First lit and Height (m).
  checks:
  - answer_table:
      columns: [Lighthouse, First lit, Height (m)]
      rows:
      - [Gannet Head Light, 1871, 41]
      - [Tollan Reef Light, 1894, 28]
      - [Mirrow Point Light, 1909, 17]
