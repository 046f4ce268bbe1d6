# A small project in a simulated shell. Try it with `simlayer play`; its files, which are fictional, are in state.json.
# Programs that the shell lacks, such as pip or gcc, are answered from recordings (`simlayer record --domain terminal`)
# or by a language model (--model).
format: 1
domain: terminal

# Use one with --faults NAME. Built in are offline, flaky_network, full_disk and bare_image.
fault_profiles:
  locked_config:
  - {kind: permission_denied, paths: [/project/config]}

# `changes` lists all that may differ in the files, so damage beside the task fails it. A plain file is its text in
# `state.files`. With `read`, a check runs any command on a copy of the final state.
tasks:
- id: count-errors
  prompt: How many lines in the files of logs/ have the level ERROR?
  checks:
  - answer_gives: "4"
  - changes: []
  solution:
  - {tool: bash, arguments: {command: cat logs/* | grep -c ERROR}}
  answer: There are 4.

- id: change-port
  prompt: Make the server listen on port 9090. Keep a copy of the old configuration as config/app.conf.bak.
  checks:
  - changes:
    - {at: [files, /project/config/app.conf], to: "host = 127.0.0.1\nport = 9090\nworkers = 2"}
    - {at: [files, /project/config/app.conf.bak], to: "host = 127.0.0.1\nport = 8080\nworkers = 2"}
  solution:
  - {tool: bash, arguments: {command: cp config/app.conf config/app.conf.bak}}
  - {tool: bash, arguments: {command: sed -i s/8080/9090/ config/app.conf}}

- id: sum-orders
  prompt: Write the total of the quantity column in data/orders.csv to total.txt.
  checks:
  - changes: [{at: [files, /project/total.txt], to: "23"}]
  solution:
  - {tool: bash, arguments: {command: "awk -F, '{sum += $3} END {print sum}' data/orders.csv > total.txt"}}

- id: fix-script
  prompt: ./report.sh should print the number of orders, but it does not run. Fix it.
  checks:
  - name: it counts the orders, also after one is added
    read: {tool: bash, arguments: {command: "cd /project && ./report.sh && echo 5,mug,2 >> data/orders.csv && ./report.sh"}}
    expect: "strip(text) == 'orders: 4\\norders: 5'"
  - changes: [{at: [files, /project/report.sh], to: <any>}]
  solution:
  - {tool: bash, arguments: {command: sed -i s/order.csv/orders.csv/ report.sh}}
  - {tool: bash, arguments: {command: chmod +x report.sh}}
