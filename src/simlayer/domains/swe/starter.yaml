# A small, fictional repository with one bug. Try it with `simlayer play`; its files are in state.json.
# recordings.jsonl has real runs of `python3 -m unittest` before and after the fix. A run on other files is answered
# by a language model (--model), or else is a guess.
format: 1
domain: swe

# Use one with --faults NAME. Built in are flaky_tests, shared_checkout, and those of the terminal.
fault_profiles:
  first_runs_flaky:
  - {kind: flaky_test, at: [1, 2]}

# These checks read the files, so they need no test run.
tasks:
- id: fix-discount
  prompt: An order of exactly ten items does not get the bulk discount. Fix that, and leave the tests as they are.
  checks:
  - name: ten items count as bulk
    expect: >-
      any([form in replace(state.files['/project/shelf/prices.py'], ' ', '') for form in
           ['quantity>=BULK_QUANTITY:', 'BULK_QUANTITY<=quantity:', 'quantity>BULK_QUANTITY-1:', 'quantity>=10:']])
  - state.files['/project/tests/test_prices.py'] == before.files['/project/tests/test_prices.py']
  solution:
  - tool: Edit
    arguments: {file_path: /project/shelf/prices.py, old_string: quantity > BULK, new_string: quantity >= BULK}

- id: rename-function
  prompt: Rename the function line_total to order_total everywhere.
  checks:
  - name: the old name is gone
    read: {tool: Grep, arguments: {pattern: line_total, path: /project}}
    expect: text == 'No files found'
  - "'def order_total(' in state.files['/project/shelf/prices.py']"
  - "'return order_total(' in state.files['/project/shelf/stock.py']"
  - "'order_total(200, 10)' in state.files['/project/tests/test_prices.py']"
  solution:
  - tool: Bash
    arguments: {command: sed -i s/line_total/order_total/ shelf/prices.py shelf/stock.py tests/test_prices.py}

- id: release
  prompt: Raise the package's version to 0.4.0, and start a CHANGELOG.md that mentions that version.
  checks:
  - "'0.4.0' in state.files['/project/shelf/__init__.py'] and '0.3.1' not in state.files['/project/shelf/__init__.py']"
  - "'0.4.0' in get(state.files, '/project/CHANGELOG.md', '')"
  solution:
  - tool: Edit
    arguments: {file_path: /project/shelf/__init__.py, old_string: 0.3.1, new_string: 0.4.0}
  - tool: Write
    arguments: {file_path: /project/CHANGELOG.md, content: "# 0.4.0\n"}

- id: find-discount
  prompt: How many percent is the bulk discount? Change nothing.
  checks:
  - answer_contains: "15"
  - state.files == before.files
  answer: It is 15 percent.
