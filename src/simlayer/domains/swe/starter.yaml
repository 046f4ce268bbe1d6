# A small, fictional repository with one bug. Try it with `simlayer play`; its files are in state.json.
# recordings.jsonl has real runs of `python3 -m unittest` before and after the fix. A run on other files is answered
# by a language model (--model), or else is a guess.
format: 1
domain: swe

# Use one with --faults NAME. Built in are flaky_tests, shared_checkout, and those of the terminal.
fault_profiles:
  first_runs_flaky:
  - {kind: flaky_test, at: [1, 2]}

# These checks read the files, so they need no test run. `changes` lists all that may differ, so other damage fails.
tasks:
- id: fix-discount
  prompt: An order of exactly ten items does not get the bulk discount. Fix that, and leave the tests as they are.
  checks:
  - name: ten items count as bulk
    expect: >-
      any([form in replace(state.files['/project/shelf/prices.py'], ' ', '') for form in
           ['quantity>=BULK_QUANTITY:', 'BULK_QUANTITY<=quantity:', 'quantity>BULK_QUANTITY-1:', 'quantity>=10:']])
  - name: the rest of the file is as it was
    expect: >-
      all([line in split(state.files['/project/shelf/prices.py'], '\n')
           for line in split(before.files['/project/shelf/prices.py'], '\n') if 'if quantity' not in line])
  - changes: [{at: [files, /project/shelf/prices.py], to: <any>}]
  solution:
  - tool: Edit
    arguments: {file_path: /project/shelf/prices.py, old_string: quantity > BULK, new_string: quantity >= BULK}

- id: rename-function
  prompt: Rename the function line_total to order_total everywhere.
  checks:
  - name: the name has changed in every file, and nothing else has
    expect: >-
      all([get(state.files, path) == replace(before.files[path], 'line_total', 'order_total')
           for path in ['/project/shelf/prices.py', '/project/shelf/stock.py', '/project/tests/test_prices.py']])
  - changes:
    - {at: [files, /project/shelf/prices.py], to: <any>}
    - {at: [files, /project/shelf/stock.py], to: <any>}
    - {at: [files, /project/tests/test_prices.py], to: <any>}
  solution:
  - tool: Bash
    arguments: {command: sed -i s/line_total/order_total/ shelf/prices.py shelf/stock.py tests/test_prices.py}

- id: release
  prompt: Raise the package's version to 0.4.0, and start a CHANGELOG.md that mentions that version.
  checks:
  - changes:
    - {at: [files, /project/shelf/__init__.py], to: __version__ = "0.4.0"}
    - {at: [files, /project/CHANGELOG.md], to: <any>}
  - "'0.4.0' in get(state.files, '/project/CHANGELOG.md', '')"
  solution:
  - tool: Edit
    arguments: {file_path: /project/shelf/__init__.py, old_string: 0.3.1, new_string: 0.4.0}
  - tool: Write
    arguments: {file_path: /project/CHANGELOG.md, content: "# 0.4.0\n"}

- id: find-discount
  prompt: How many percent is the bulk discount? Change nothing.
  checks:
  - answer_gives: "15"
  - changes: []
  answer: It is 15 percent.
