# A small project in a simulated shell. Try it with `simlayer play`; its files, which are fictional, are in state.json.
# Programs that the shell lacks, such as pip or gcc, are answered from recordings (`simlayer record --domain terminal`)
# or by a language model (--model).
format: 1
domain: terminal

# Use one with --faults NAME. Built in are offline, flaky_network, full_disk and bare_image.
fault_profiles:
  locked_config:
  - {kind: permission_denied, paths: [/project/config]}

# A plain file is its text in `state.files`. With `read`, a check runs any command on the final state.
tasks:
- id: count-errors
  prompt: How many lines in the files of logs/ have the level ERROR?
  checks:
  - answer_contains: "4"
  - state.files == before.files

- id: change-port
  prompt: Make the server listen on port 9090. Keep a copy of the old configuration as config/app.conf.bak.
  checks:
  - state.files['/project/config/app.conf'] == replace(before.files['/project/config/app.conf'], '8080', '9090')
  - state.files['/project/config/app.conf.bak'] == before.files['/project/config/app.conf']

- id: sum-orders
  prompt: Write the total of the quantity column in data/orders.csv to total.txt.
  checks:
  - strip(state.files['/project/total.txt']) == '23'

- id: fix-script
  prompt: ./report.sh should print the number of orders, but it does not run. Fix it.
  checks:
  - read: {tool: bash, arguments: {command: cd /project && ./report.sh}}
    expect: "strip(text) == 'orders: 4'"
